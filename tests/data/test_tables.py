import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fml.data.tables import sources
from fml.data.tables.reading import Dialect, read_table
from fml.data.tables.selection import complete_numbers, rows_to_fit
from fml.data.tables.writing import write_table

NUMBERS = pd.DataFrame(
    {"mass kg": np.arange(12) * 1.25 - 3, "count": np.arange(12) ** 2, "price": 1000.5 + np.arange(12)}
)
TABLE = NUMBERS.assign(label=[f"sample {i}, wet" for i in range(12)])[["label", *NUMBERS]]
CLEAN = TABLE.to_csv(index=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, notes=None, columns=(), **dialect):
        path = tmp_path_factory.getbasetemp() / "table.txt"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        table = read_table(path, Dialect(**dialect))
        return (
            complete_numbers(table, print, columns, ()) if notes is None else rows_to_fit(table, notes.append, columns)
        )

    return read


@given(
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.booleans(),
    title=st.sampled_from(["", "\ufeff", "Survey\n", "Survey of samples, 2026\nDraft\n\n"]),
    blank=st.sampled_from(["", "\n", "{0}{0}{0}\n"]),
)
def test_any_way_of_saving_gives_the_same_numbers(read, separator, decimal, line_end, quoting, header, title, blank):
    text = TABLE.to_csv(index=False, sep=separator, decimal=decimal, quoting=quoting, header=header)
    text = (title if header else "") + text.replace("\n", "\n" + blank.format(separator))
    rows = read(text.replace("\n", line_end))
    assert rows.to_numpy().tolist() == NUMBERS.to_numpy().tolist()
    assert list(rows) == (list(NUMBERS) if header else ["column_2", "column_3", "column_4"])


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(),
        NUMBERS.to_csv(index=False).replace(",", " , "),
        NUMBERS.to_csv(index=False).replace("\n", ",\n"),
        NUMBERS.to_csv(index=False).replace("-", "−"),
        NUMBERS.set_axis(range(3), axis=1).to_csv(index=False),
        NUMBERS.assign(price=NUMBERS.price.map("{:,.2f}".format)).to_csv(index=False),
        NUMBERS.to_string(index=False, header=False),
        "# a b c\n" + NUMBERS.to_csv(index=False, header=False, sep=" ", float_format="%.8e"),
        "Survey\n" + NUMBERS.to_csv(index=False, header=False),
        "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    ],
    ids=[
        "row index",
        "padded",
        "trailing",
        "minus sign",
        "0,1,2",
        "thousands",
        "aligned",
        "savetxt",
        "title",
        "sep=",
    ],
)
def test_other_habits(read, text):
    assert read(text).to_numpy().tolist() == NUMBERS.to_numpy().tolist()


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_binary_formats(ending, tmp_path):
    path = tmp_path / f"table.{ending}"
    table = TABLE.assign(when=pd.Timestamp("2026-01-02"))
    table.to_excel(path, index=False, startrow=2, startcol=1) if ending == "xlsx" else table.to_parquet(path)
    assert rows_to_fit(read_table(path), print).reset_index(drop=True).astype(table.dtypes).equals(table)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match=f"table.{ending}: "):
        read_table(path)


def test_a_workbook_with_several_sheets_or_a_far_stray_cell_is_refused(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="one", index=False)
        TABLE[:9].to_excel(book, sheet_name="two", index=False)
    with pytest.raises(ValueError, match="--sheet"):
        read_table(path)
    assert len(read_table(path, Dialect(sheet="two")).cells) == 9
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(ValueError, match="Too many cells"):
        read_table(path)


def test_missing_cells_are_kept_and_empty_rows_and_notes_are_counted(read):
    rows = read(
        CLEAN.replace(",4,", ",NA,")
        .replace(",9,", ",,")
        .replace("price\n", "price\n,,,\n")
        .replace("1005.5\n", "1005.5\n,,,\n")
        + "Source: the survey\n",
        notes := [],
    )
    assert rows.isna().sum().tolist() == [0, 0, 2, 0]
    assert len(rows) == 12
    assert notes == ["Skipped 2 rows that held nothing, or only a note."]


def test_each_kind_of_column_is_recognised(read):
    lines = [f"{['TRUE,None', 'false,Mild'][k % 2]},005{k:02},{k + 10}/01/2024,{'A/' * (k < 4)}{k}" for k in range(12)]
    rows = read("\n".join(["flag,level,code,day,ticket", *lines]), [])
    assert rows.iloc[0].tolist() == [True, "None", "00500", pd.Timestamp("2024-01-10"), "A/0"]


def test_an_ambiguous_date_names_the_option(read):
    text = "day,x\n" + "01/02/2024,1\n03/02/2024,2\n" * 5
    with pytest.raises(ValueError, match="--day-first or --month-first"):
        read(text, [])
    assert [read(text, [], day_first=first).day.iloc[0].month for first in (True, False)] == [2, 1]
    with pytest.raises(ValueError, match="Row 4, column 'day': '31/02/2024' is not a date"):
        read(text.replace("03/02", "13/02").replace("2\n01/02", "2\n31/02", 1), [])


@pytest.mark.parametrize("text", ["a,b,tags\n" + '1.250,1.125,"1,2"\n' * 9, "a;b;version\n" + "1,250;0,125;1.2\n" * 9])
def test_an_unused_column_does_not_choose_the_decimal_mark(read, text):
    assert (read(text, columns=["a,b"]).a == 1.25).all()


def test_a_sheets_postcodes_keep_their_zeros_and_its_errors_are_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [("zip", "x", "ratio"), *((501 + k, k / 2, 1.5) for k in range(9))]:
        book.active.append(row)
    for cell in book.active["A"][1:]:
        cell.number_format = "00000"
    book.active["C4"] = "#DIV/0!"
    book.save(path := tmp_path / "book.xlsx")
    assert rows_to_fit(read_table(path), print, exclude=["ratio"]).zip.iloc[0] == "00501"
    with pytest.raises(ValueError, match="Row 4, column 'ratio': '#DIV/0!'"):
        rows_to_fit(read_table(path), print)


THOUSANDS = "a;b\n" + "1,234;5\n2,500;7\n" * 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",49,", ",many,"), "Row 9, column 'count': 'many' is not a plain number"),
        (CLEAN.replace(",0,", ",zero,"), "Row 2, column 'count': 'zero'"),
        (CLEAN.split("\n", 1)[1].replace(",0,", ",zero,"), "Row 1, column 'column_3': 'zero'"),
        (CLEAN.replace(",49,", ",1e999,"), "Row 9, column 'count': '1e999' is infinite"),
        (CLEAN.replace(".5\n", ".5%\n"), "Row 2, column 'price': '1000.5%'"),
        (CLEAN.replace(",49,", ",49,0,"), "Row 9 has 5 cells"),
        (CLEAN.replace("price", "price,") + "Total,46.5,506,12072\n\nSource: the survey\n", "Row 14 is a 'Total' row"),
        ("a,b\n" + "1,5,2,5\n" * 9, "Row 1, column 'column_1': 'a'"),
        ("a,b\n" + '1.250,"1,2"\n' * 9, "'1.250' could be a decimal or thousands"),
        (CLEAN.replace('11, wet"', "11, wet"), "Check its quotation marks"),
        (CLEAN.replace("count", "price"), "More than one column is named 'price'"),
        (CLEAN.replace("price\n", "price\nname,kg,items,euro\n"), "Rows 1 and 2"),
        (CLEAN.replace("price\n", "price\n,kg,items,euro\n"), "Rows 1 and 2"),
        ("a,b\n" + "1.5-,2\n2.5-,3\n3,4\n" * 4, "'1.5-' is not a plain number"),
        (CLEAN + "Total,46.5,506,12072\n", "Row 14 is a 'Total' row"),
        ("2019,2020,2021\n" + NUMBERS.to_csv(index=False, header=False), "--header or --no-header"),
        (THOUSANDS, "Row 2, column 'a': '1,234' could be a decimal or thousands"),
        ("a\n" + "1,5\n2,25\n" * 5, "one number or several"),
        ("a b c\n" + "1 2 3\n" * 9 + "1 3\n", "Row 11 has 2 cells"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("\n\n", "empty"),
        ("a,b\n", "no rows"),
        ("1," * 5000, "Too many columns"),
    ],
    ids=range(23),
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_a_doubt(read):
    assert read(THOUSANDS, decimal=",").a.iloc[0] == 1.234
    assert read(THOUSANDS, decimal=".").a.iloc[0] == 1234
    assert read("a\n" + "1,5\n2,25\n" * 5, decimal=",").a.iloc[1] == 2.25
    assert list(read(CLEAN.encode("utf-16"), encoding="utf-16", columns=["2,price"])) == ["mass kg", "price"]
    assert list(read(CLEAN.replace(",49,", ",many,"), columns=["price"])) == ["price"]


def test_too_many_lines_are_refused(read, monkeypatch):
    monkeypatch.setattr(sources, "MAX_ROWS", 100)
    with pytest.raises(ValueError, match="Too many lines"):
        read("1\n" * 2000)


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "{=1+1}", "-1.5"]


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=name": FORMULAS, "code": "007", "number": "-2.5"})
    write_table(table, tmp_path / "out.csv")
    first = [row[0] for row in csv.reader(io.StringIO((tmp_path / "out.csv").read_text()))]
    assert first == ["'=name", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "'\t=1", "{=1+1}", "-1.5"]
    assert read_table(tmp_path / "out.csv").cells.columns[0] == "=name"
    write_table(table, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *FORMULAS]]
    assert (sheet["B2"].value, sheet["C2"].value) == ("007", "-2.5")
