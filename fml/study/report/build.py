"""Assembling index.html, and the figures, tables and notebook pages beside it."""

import base64
import json
import shutil
import tempfile
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from fml.data.fetch import sha256_of
from fml.data.registry import DATASET_FILES, SOURCES
from fml.files import atomic_path
from fml.study.config import family_of
from fml.study.paths import NOTEBOOKS, WORKFLOW
from fml.study.report import tables
from fml.study.report.blocks import Chart, Section, Table
from fml.study.report.claims import judge_claims
from fml.study.report.markup import markdown
from fml.study.report.summaries import default_section
from fml.study.results import read_results


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str

    @classmethod
    def of(cls, path: Path, caption: str) -> "Picture":
        kind = "jpeg" if path.suffix == ".jpg" else "png"
        return cls(caption, f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}")


def build_report(
    results_file: Path, index: Path, settings: dict[str, Any], runs: list[Path], linked: bool = True
) -> None:
    """With `linked` false, the page stands alone, without the files that it would link to."""
    with tempfile.TemporaryDirectory() as unkept:
        page = _page(read_results(results_file), index.parent if linked else Path(unkept), settings, runs, linked)
    with atomic_path(index) as scratch:
        scratch.write_text(page, "utf-8")


def _page(results: pd.DataFrame, folder: Path, settings: dict[str, Any], runs: list[Path], linked: bool) -> str:
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    details = {run: json.loads((run / "run.json").read_text()) for run in runs}
    templates = _templates()
    experiments, tidy = [], {}
    for name in (name for names in settings["families"].values() for name in names):
        own = [run for run in runs if run.parent.name == name]
        recorded = pd.concat([read_results(run / "results.csv") for run in own]).drop(columns="value")
        rows = tidy[name] = recorded.merge(results)
        seeds = rows.groupby("dataset", sort=False).seed.nunique()
        section = _section(name, rows)
        title, _, question = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells[0].source.partition("\n")
        pictures = [
            Picture.of(Path(shutil.copy(run / file, folder / "figures" / f"{name}-{file}")), caption)
            for run in own
            for file, caption in details[run]["figures"].items()
        ]
        experiments.append(
            {
                "name": name,
                "family": family_of(name),
                "title": title.lstrip("# "),
                "question": question,
                "seeds": seeds.max(),
                "short": list(seeds.index[seeds == 1]),
                "findings": section.findings,
                "blocks": [_saved(block, folder) for block in section.blocks] + pictures,
                "quotes": {label: lines for run in own for label, lines in details[run]["quotes"].items()},
                "notebooks": [_notebook_page(templates, folder, run) for run in own] if linked else [],
            }
        )
    machines = pd.DataFrame([detail["machine"] for detail in details.values()])
    return templates.get_template("index.html").render(
        scale=settings["scale"],
        experiments=experiments,
        claims=judge_claims(tidy, settings["scale"]),
        unfinished=settings["unfinished"],
        linked=linked,
        unsupplied=settings["unsupplied"],
        machine={key: values.unique() for key, values in machines.items()},
        files=_data_files(settings),
    )


def _section(experiment: str, results: pd.DataFrame) -> Section:
    """From `SECTIONS` in fml/study/<family>/section.py, if the family has one."""
    package = f"fml.study.{family_of(experiment)}"
    if (spec := find_spec(package)) and spec.submodule_search_locations and find_spec(f"{package}.section"):
        sections = import_module(f"{package}.section").SECTIONS
        if experiment in sections:
            return sections[experiment](results)
    return default_section(experiment, results)


def _saved(block: object, folder: Path) -> object:
    if isinstance(block, Table):
        tables.export(block, folder / "tables")
    if isinstance(block, Chart):
        block.figure.savefig(path := folder / "figures" / f"{block.name}.png", dpi=110)
        plt.close(block.figure)
        return Picture.of(path, block.caption)
    return block


def _notebook_page(templates: Environment, folder: Path, run: Path) -> Path:
    """nbconvert's pages load scripts from the network, so these are rendered like the report itself."""
    link = Path("notebooks", run.parent.name, f"{run.name}.html")
    notebook = nbformat.read((folder / link).with_suffix(".ipynb"), 4)
    page = templates.get_template("notebook.html").render(name=run.name, cells=notebook.cells)
    (folder / link).write_text(page, "utf-8")
    return link


def _data_files(settings: dict[str, Any]) -> list[tuple[str, str, str]]:
    names = dict.fromkeys(name for dataset in settings["datasets"] for name in DATASET_FILES.get(dataset, ()))
    sources = [SOURCES[name] for name in names]
    return [(source.name, f"{source.credit}; {source.licence}", source.checksum) for source in sources] + [
        (Path(path).name, f"Your own, as {name}", sha256_of(Path(path)) if Path(path).is_file() else "")
        for name, path in settings["own"].items()
    ]


def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(WORKFLOW / "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {
        "markdown": markdown,
        "heading": tables.heading,
        "body": tables.body,
        "kind": lambda block: type(block).__name__,
        "python": lambda code: Markup(highlight(code, PythonLexer(), HtmlFormatter(noclasses=True, nobackground=True))),
    }
    return templates
