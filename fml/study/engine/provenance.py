"""What a result was computed with: packages and hardware."""

import platform
import re
import resource
import time
from importlib.metadata import version
from pathlib import Path

import torch

PACKAGES = "torch numpy scipy scikit-learn lightgbm zuko tensorflow-probability gymnasium mujoco stable-baselines3"


def describe_machine() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = f"{name[1] if name else platform.processor()} ({platform.system()}, {platform.machine()})"
    versions = {"Python": platform.python_version()}
    versions |= {package: version(package) for package in PACKAGES.split()}
    return {
        "Processor": f"{processor}, threads per job: {torch.get_num_threads()}",
        "Versions": ", ".join(map(" ".join, versions.items())),
    }


def describe_usage() -> dict[str, float]:
    """The time now, and what this process and its children have used so far."""
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "ended": time.time(),
        "cpu_seconds": sum(each.ru_utime + each.ru_stime for each in used),
        "peak_mb": max(each.ru_maxrss for each in used) / (2**20 if platform.system() == "Darwin" else 2**10),
    }


def gpu_allocations() -> int:
    """How often PyTorch has taken GPU memory. Work that leaves it unchanged ran on the CPU, whatever was asked for."""
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0) if torch.cuda.is_initialized() else 0
