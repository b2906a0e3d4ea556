"""From importance weights to log Z, its interval, and a refusal when the weights cannot support one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from fml.fenchel import log_mean_exp

NORMAL_95 = 1.959964
PILOT_DRAWS = 1024
MIN_EFFECTIVE_SAMPLES = 100
MAX_TAIL_SHAPE = 0.7  # Above this an average of weights converges too slowly to trust (Vehtari et al., 2024).


class PoorProposalError(ValueError):
    """The proposal is too far from the model for its draws to say what Z is."""


@dataclass(frozen=True)
class LogPartition:
    """An estimate of log Z with its 95% interval."""

    value: float
    lower: float
    upper: float
    effective_sample_size: float
    samples: int
    method: str

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"log Z = {self.value:.4f} (95%: {self.lower:.4f} to {self.upper:.4f})"


def effective_sample_size(log_weights: Tensor) -> float:
    """Kish's (Σw)² / Σw²."""
    return float(1 / log_weights.double().softmax(-1).square().sum())


def normal_estimate(log_weights: Tensor, method: str) -> LogPartition:
    """log Z with a central-limit interval, if the weights are tame enough for that limit to apply."""
    log_weights = log_weights.double().cpu()
    if log_weights.isnan().any() or log_weights.isposinf().any():
        raise ValueError("The energy is NaN or -inf at some of the proposal's draws, so Z is undefined.")
    count = len(log_weights)
    effective = effective_sample_size(log_weights) if log_weights.isfinite().any() else 0.0
    remedy = "more chains or steps" if method == "hais" else "method='hais', more samples"
    advice = f"Use {remedy}, or a proposal that is closer to the model and has heavier tails."
    if effective < min(MIN_EFFECTIVE_SAMPLES, count / 4):
        raise PoorProposalError(
            f"The proposal is too poor to estimate log Z: its {count:,} draws are worth {effective:.1f}. {advice}"
        )
    if effective < count / 4 and (shape := tail_shape(log_weights)) > MAX_TAIL_SHAPE:
        raise PoorProposalError(
            f"The proposal is too poor to estimate log Z: the weights have a tail of Pareto shape {shape:.2f}, "
            f"so unseen draws would dominate their average. {advice}"
        )
    value = float(log_mean_exp(log_weights))
    margin = NORMAL_95 * math.sqrt(max(count / effective - 1, 0) / (count - 1))
    # Exactly constant weights still carry single-precision rounding.
    margin += 1e-6 * (1 + abs(value))
    return LogPartition(value, value - margin, value + margin, effective, count, method)


def bounded_estimate(draw_log_weights: Callable[[int], Tensor], margin: float) -> LogPartition:
    """log Z to within ±`margin`, from as many independent weights in (0, 1] as that takes.

    The interval is the empirical Bernstein confidence sequence of Waudby-Smith and Ramdas (2024), with its
    centre and bet fixed by a pilot. It holds at every sample size at once, so it may decide when to stop.
    """
    variance, centre = (float(moment) for moment in torch.var_mean(draw_log_weights(PILOT_DRAWS).double().exp()))
    wanted = centre * -math.expm1(-margin)
    bet = wanted / (variance + 2 * wanted)
    confidence, curvature = math.log(2 / 0.05), -math.log1p(-bet) - bet
    weights = torch.empty(0, dtype=torch.float64)
    needed = 0.9 * confidence / (bet * wanted - curvature * variance)
    while True:
        more = draw_log_weights(max(math.ceil(needed) - len(weights), 512))
        weights = torch.cat([weights, more.double().exp().cpu()])
        count, mean = len(weights), float(weights.mean())
        error = (confidence + curvature * float((weights - centre).square().sum())) / (bet * count)
        if (shortfall := error / (mean * -math.expm1(-margin))) <= 1:
            lower, upper = math.log(mean - error), math.log(mean + error)
            return LogPartition(math.log(mean), lower, upper, effective_sample_size(weights.log()), count, "bounded")
        needed = count * min(shortfall**2, 2)


def tail_shape(log_weights: Tensor) -> float:
    """The shape k of a generalised Pareto fit to the largest weights (Zhang and Stephens, 2009).

    Weights have 1/k finite moments.
    """
    count = len(log_weights)
    largest = log_weights.topk(int(min(count / 5, 3 * math.sqrt(count))) + 1).values
    weights = (largest - largest[0]).exp().flip(0)
    excess = weights[1:] - weights[0]
    quartile = excess[len(excess) // 4]
    if quartile == 0:  # Tied top weights, as a discrete or bounded model gives, are no tail at all.
        return -math.inf
    grid = torch.arange(1, 31 + math.isqrt(len(excess)), dtype=excess.dtype)
    rates = 1 / excess[-1] + (1 - (len(grid) / (grid - 0.5)).sqrt()) / (3 * quartile)
    shapes = torch.log1p(-rates.unsqueeze(-1) * excess).mean(-1)
    profile = len(excess) * ((-rates / shapes).log() - shapes - 1)
    return float(torch.log1p(-(profile.softmax(0) @ rates) * excess).mean())
