import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
PARTS = ["Snakefile", "envs", "fml", "notebooks", "slurm", "workflow"]


class Project:
    """A copy of the study in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        for part in PARTS:
            (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, folder / part)

    def run(self, *command, succeeds=True):
        done = subprocess.run(command, cwd=self.folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert (done.returncode == 0) == succeeds, done.stdout[-4000:]
        return done.stdout

    def snakemake(self, *arguments, succeeds=True):
        return self.run(sys.executable, "-m", "snakemake", "--cores", "2", *arguments, succeeds=succeeds)

    def append(self, path, text):
        (self.folder / path).write_text((self.folder / path).read_text() + text)

    def add_notebook(self, name, parameters, *cells):
        standard = 'dataset = "a"\nmethod = "m"\nseed = 0\ndevice = "cpu"\noutput = None\n'
        notebook = nbformat.v4.new_notebook(
            metadata={"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
        )
        notebook.cells = [
            nbformat.v4.new_markdown_cell(f"# The {name} question\n\nIs $x^2$ positive?"),
            nbformat.v4.new_code_cell(standard + parameters, metadata={"tags": ["parameters"]}),
            *map(nbformat.v4.new_code_cell, cells),
        ]
        nbformat.write(notebook, self.folder / "notebooks" / f"{name}.ipynb")
        return self.folder / "notebooks" / f"{name}.ipynb"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("a study"))


@pytest.fixture
def root():
    return ROOT
