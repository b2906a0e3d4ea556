"""A conditional energy with few draws a row: the Fenchel bound beside naive Monte Carlo.

    python benchmarks/conditional_draws.py

x | s is N(s, 1/4), so the precision is 4. Both methods get the same 8,000 rows, fixed proposal N(0, 1.5²), steps and
rate, and no second-order finish. The table has the fitted precision's mean and deviation over five seeds.
"""

import pandas as pd
import torch
from torch import Tensor, nn
from torch.distributions import Normal

import fml


class Regression(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slope, self.log_precision = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.log_precision.exp() * (rows - self.slope * context).square() / 2


def precision(method: str, draws: int, seed: int) -> float:
    torch.manual_seed(seed)
    context, energy = 2 * torch.rand(8000, 1) - 1, Regression()
    options = {"context": context, "adapt": False, "solver": "stochastic", "proposal_samples": draws}
    fml.fit_energy(energy, Normal(context, 0.5).sample(), Normal(0.0, 1.5), method, progress=False, **options)
    return energy.log_precision.exp().item()


if __name__ == "__main__":
    torch.set_num_threads(1)
    cases = [(method, draws, seed) for method in ("fml", "mc") for draws in (1, 2, 4, 16) for seed in range(5)]
    results = pd.DataFrame([(*case, precision(*case)) for case in cases], columns=["method", "draws", "seed", "value"])
    print(results.pivot_table("value", "draws", "method", ["mean", "std"]).to_string(float_format="%.3g"))
