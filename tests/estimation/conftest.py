import pytest
import torch
from torch import nn


class Formula(nn.Module):
    """An energy from a function of (module, rows, ...) and its parameters' starting values."""

    def __init__(self, formula, **start):
        super().__init__()
        self.formula = formula
        for name, value in start.items():
            setattr(self, name, nn.Parameter(torch.as_tensor(value, dtype=torch.float32).clone()))

    def forward(self, *inputs):
        return self.formula(self, *inputs)


@pytest.fixture
def formula():
    return Formula
