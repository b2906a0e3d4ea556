"""Ways of starting jobs that cannot work, refused before any job fails obscurely."""

import shlex
import sys
from pathlib import Path

from fml.study.names import ConfigError


def require_usable_python(*, on_a_cluster: bool, using_conda: bool) -> None:
    if on_a_cluster and shlex.quote(sys.executable) != sys.executable:
        raise ConfigError(
            f"Snakemake's job scripts do not quote the path of its Python, {sys.executable}. Reach it by a plain one "
            f"that nodes share:\n  ln -s {shlex.quote(sys.prefix)} ~/fml-env\n  ~/fml-env/bin/python -m snakemake ..."
        )
    if using_conda and not Path("fml").is_dir():
        raise ConfigError("--sdm conda needs a clone: its environments take the library from the study's own folder.")
