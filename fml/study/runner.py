"""Executing one notebook with papermill, in this Python, with no TCP ports and no spare threads."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from fml.study.checkpoints import checkpoint_folder
from fml.study.names import require_known
from fml.study.sources import PACKAGE, notebook_defaults

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


class NotebookError(RuntimeError):
    """A notebook failed, or ended without writing its results."""


def run_notebook(notebook: Path, executed: Path, output: Path, parameters: dict[str, Any], threads: int) -> None:
    """`executed` keeps the cells that ran, whether or not the notebook succeeds.

    A notebook with a `checkpoints` parameter gets a folder that outlives a failure, beside `executed`.
    """
    known = notebook_defaults(notebook)
    for name in parameters:
        require_known(str(notebook), "parameter", name, known)
    executed.parent.mkdir(parents=True, exist_ok=True)
    unfinished = executed.with_suffix(".checkpoints")
    if "checkpoints" in known:
        parameters = parameters | {"checkpoints": str(checkpoint_folder(unfinished, notebook, parameters))}
    environment = dict.fromkeys(THREAD_VARIABLES, str(threads))
    if not PACKAGE.is_relative_to(sys.prefix):
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.getenv("PYTHONPATH")]))
    # A socket's path must be short and on this node, which a cluster's TMPDIR need not be.
    with tempfile.TemporaryDirectory(prefix="fml-", dir="/tmp") as scratch:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = KernelSpec(argv=command, language="python", env=environment | {"IPYTHONDIR": scratch})

        class Manager(AsyncKernelManager):
            kernel_spec = spec

            def __init__(self, **options: Any) -> None:
                super().__init__(transport="ipc", ip=f"{scratch}/kernel", **options)

        try:
            papermill.execute_notebook(
                notebook,
                executed,
                parameters | {"output": str(output)},
                kernel_name="python3",
                kernel_manager_class=Manager,
                start_timeout=300,
                progress_bar=False,
            )
        except papermill.PapermillExecutionError as error:
            source = "".join(f"\n    {line}" for line in error.source.splitlines())
            raise NotebookError(
                f"{notebook} failed in cell In [{error.exec_count}]:{source}\n{error.ename}: {error.evalue}\n"
                f"The traceback, and the cells that ran, are in {executed}."
            ) from None
    if not (output / "results.csv").is_file():
        raise NotebookError(f"{notebook} ended without calling run.finish(). See {executed}.")
    shutil.rmtree(unfinished, ignore_errors=True)
