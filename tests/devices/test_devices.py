import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.parametrize("name", ["standin", "cuda"])
def test_every_public_call_keeps_its_tensors_and_generators_on_one_device(name):
    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    script = Path(__file__).with_name("scenarios.py")
    done = subprocess.run([sys.executable, script, name], text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
