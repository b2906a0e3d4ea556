import doctest
import re
from pathlib import Path

import pytest

import fml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)), {"__name__": "example"})
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", ["evidence", "fit_energy", "log_partition"])
def test_a_docstrings_example_gives_what_it_says(name):
    (example,) = doctest.DocTestFinder().find(getattr(fml, name))
    assert doctest.DocTestRunner().run(example) == (0, len(example.examples))
