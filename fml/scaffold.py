"""`fml init`: a copy of the study's workflow and notebooks, for an installed package."""

import shutil
from pathlib import Path

PARTS = ("Snakefile", "data/README.md", "envs", "notebooks", "profiles", "slurm", "workflow")
BESIDE_THE_PACKAGE = Path(__file__).parents[1]
INSTALLED_COPY = BESIDE_THE_PACKAGE / "fenchel_minimax_study"


def write_study(folder: Path) -> None:
    """Nothing is written if any of it is there already."""
    in_a_checkout = (BESIDE_THE_PACKAGE / "Snakefile").is_file()
    source = BESIDE_THE_PACKAGE if in_a_checkout else INSTALLED_COPY
    if taken := [part for part in PARTS if (folder / part).exists()]:
        raise FileExistsError(f"{folder} already has {', '.join(taken)}. Name a new folder, so that no edit is lost.")
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for part in PARTS:
        (shutil.copytree if (source / part).is_dir() else shutil.copy)(source / part, folder / part)
