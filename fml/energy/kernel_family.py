"""The kernel exponential family, p ∝ q exp(f) with f in a Gaussian RKHS (Sriperumbudur et al., 2017).

Regularised score matching is quadratic in f, so it is solved in closed form. f is a sum of kernels at some
of the rows: at all of them for a small table, and at a random subset, the Nyström form, for a large one.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from fml.energy.fit import EnergyFit, covered_rows
from fml.energy.objectives import edge_margin, edge_weights
from fml.energy.proposal import Proposal
from fml.fenchel import log_mean_exp
from fml.runtime import require_counts, seeded
from fml.training import History

BANDWIDTHS = (0.12, 0.2, 0.35, 0.6, 1.0, 2.0)  # In standard deviations of the data, times √(columns / 2).
PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
VALIDATION_DRAWS = 8192


class KernelEnergy(nn.Module):
    """-Σ coefficients · k(centres, x) - log q(x)."""

    centres: Tensor
    bandwidth: Tensor
    coefficients: Tensor

    def __init__(self, centres: Tensor, bandwidth: Tensor, coefficients: Tensor, base: Proposal) -> None:
        super().__init__()
        self.base = base
        for name, tensor in {"centres": centres, "bandwidth": bandwidth, "coefficients": coefficients}.items():
            self.register_buffer(name, tensor)

    def forward(self, rows: Tensor) -> Tensor:
        return -_kernel(rows, self.centres, self.bandwidth) @ self.coefficients - self.base.log_prob(rows)


def fit_kernel_family(
    data: Any, proposal: Distribution, validation: Any, *, centres: int = 500, random_state: int | None = None
) -> EnergyFit:
    """Fit with `proposal` as the base density q. The `validation` rows choose the bandwidth and penalty."""
    require_counts(centres=centres)
    with seeded(random_state):
        base = Proposal(proposal)
        rows, held_out = covered_rows(base, data, "data"), covered_rows(base, validation, "validation")
        chosen, draws = rows[torch.randperm(len(rows))[:centres]], base.sample(VALIDATION_DRAWS)[0]
        seed = int(torch.randint(2**31, ()))
    candidates = []
    for factor in BANDWIDTHS:
        bandwidth = factor * math.sqrt(base.columns / 2) * rows.std(0)
        solutions = _solve(rows, chosen, bandwidth, base).to(rows)
        on_held_out, on_draws = ((_kernel(part, chosen, bandwidth) @ solutions).T for part in (held_out, draws))
        scores = (on_held_out.mean(1) - log_mean_exp(on_draws)).nan_to_num(-math.inf)
        candidates.append((float(scores.max()), KernelEnergy(chosen, bandwidth, solutions[:, scores.argmax()], base)))
    return EnergyFit(max(candidates, key=lambda pair: pair[0])[1], base, History(), None, seed)


def _solve(rows: Tensor, centres: Tensor, bandwidth: Tensor, base: Proposal) -> Tensor:
    """Coefficients (centres, penalties) that minimise the objective of `ScoreMatching` plus λ‖f‖² / 2."""
    with torch.enable_grad():
        leaf = rows.clone().requires_grad_()
        weights = edge_weights(leaf, *base.bounds(), edge_margin(rows))
        (weight_slopes,) = torch.autograd.grad(weights.sum(), leaf)
        # Adding zero times the rows gives a flat base density a gradient.
        (base_score,) = torch.autograd.grad(base.log_prob(leaf).sum() + 0 * leaf.sum(), leaf)
    per_row = torch.stack([rows, weights.detach(), weight_slopes + weights.detach() * base_score]).double()
    centres, bandwidth = centres.double(), bandwidth.double()
    quadratic, linear = centres.new_zeros(len(centres), len(centres)), centres.new_zeros(len(centres))
    for cells, weight, drift in per_row.split(1024, 1):
        kernel = _kernel(cells, centres, bandwidth)
        for j, width in enumerate(bandwidth):
            pull = (centres[:, j] - cells[:, j, None]) / width**2
            slope = pull * kernel
            quadratic += slope.T @ (weight[:, j, None] * slope)
            linear += weight[:, j] @ (pull * slope - kernel / width**2) + drift[:, j] @ slope
    norm = _kernel(centres, centres, bandwidth) + 1e-4 * torch.eye(len(centres)).to(centres)
    systems = torch.stack([quadratic / len(rows) + penalty * norm for penalty in PENALTIES])
    return -torch.linalg.solve(systems, (linear / len(rows)).expand(len(PENALTIES), -1)).T


def _kernel(rows: Tensor, centres: Tensor, bandwidth: Tensor) -> Tensor:
    shift = centres.mean(0)
    left, right = (rows - shift) / bandwidth, (centres - shift) / bandwidth
    halved = torch.addmm(-right.square().sum(1) / 2, left, right.T) - left.square().sum(1, keepdim=True) / 2
    return (halved.clamp(-60, 0) * math.log2(math.e)).exp2()
