"""What a result was computed with: code, packages and hardware."""

import platform
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import fml

if TYPE_CHECKING:
    import torch

PACKAGES = (
    "torch",
    "numpy",
    "scipy",
    "scikit-learn",
    "zuko",
    "tensorflow-probability",
    "gymnasium",
    "mujoco",
    "stable-baselines3",
    "papermill",
)


def describe_machine(device: "torch.device") -> dict[str, str]:
    import torch

    hardware = f"{_processor()} ({platform.system()}, {platform.machine()}), threads per job: {torch.get_num_threads()}"
    return {
        "Commit": commit(),
        "Hardware": hardware + (f"; {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""),
        "Versions": ", ".join(
            [f"fenchel-minimax {fml.__version__}", f"Python {platform.python_version()}"]
            + [f"{package} {version(package)}" for package in PACKAGES]
        ),
    }


def commit() -> str:
    if shutil.which("git") is None:
        return "unknown"
    described = subprocess.run(
        [
            "git",
            "--no-optional-locks",
            "describe",
            "--always",
            "--dirty=+edits",
            "--abbrev=10",
            "--exclude=*",
        ],
        capture_output=True,
        text=True,
    )
    return described.stdout.strip() or "unknown"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return name[1] if name else platform.processor()
