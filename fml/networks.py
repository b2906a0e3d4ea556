"""Small building blocks for energies, samplers and duals."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn.functional import softplus


def mlp(
    inputs: int, hidden: Sequence[int], outputs: int, activation: Callable[[], nn.Module] = nn.SiLU
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width_in, width_out in pairwise([inputs, *hidden]):
        layers += [nn.Linear(width_in, width_out), activation()]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], outputs))


class FourierNetwork(nn.Module):
    """A function of rows that starts at zero. Its sinusoidal first layer learns fine detail quickly.

    `frequency` is the typical one, in radians per unit of the rows (Tancik et al., 2020).
    """

    def __init__(self, inputs: int, hidden: Sequence[int], frequency: float, outputs: int = 1) -> None:
        super().__init__()
        self.waves = nn.Linear(inputs, hidden[0])
        nn.init.normal_(self.waves.weight, std=frequency)
        nn.init.uniform_(self.waves.bias, -math.pi, math.pi)
        self.body = mlp(hidden[0], hidden[1:], outputs)
        for parameter in self.body[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, rows: Tensor) -> Tensor:
        return self.body(self.waves(rows).sin())


class GaussianHead(nn.Module):
    """Ends an encoder: 2 · latents numbers become independent normals."""

    def forward(self, outputs: Tensor) -> Normal:
        mean, spread = outputs.chunk(2, -1)
        return Normal(mean, softplus(spread) + 1e-4, validate_args=False)
