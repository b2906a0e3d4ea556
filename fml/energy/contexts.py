"""log Z and samples of a conditional model at many contexts at once.

Each context gets its own draws from the conditional proposal. One whose weights are poor gets the whole search.
"""

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.normaliser import Budget, Normaliser
from fml.energy.target import Target
from fml.energy.weights import NORMAL_95, PoorProposalError, effective_sizes
from fml.fenchel import log_mean_exp
from fml.proposals.base import AtContext, Proposal, chunks, pick
from fml.randomness import uniform

BLOCK = 32_768
MIN_DRAWS, MAX_DRAWS, SHARED_DRAWS = 256, 65_536, 200_000
WANTED_ERROR, MAX_ERROR = 0.03, 0.05
"""Standard errors of one context's log Z."""
CANDIDATES, MAX_CANDIDATES = 32, 1024
"""Draws from which one sample is picked."""
MAX_SEARCHES = 20


def log_partitions_given(
    target: Target, proposal: Proposal, contexts: Tensor, rng: Generator, bar: tqdm
) -> tuple[Tensor, Tensor]:
    """Each context's log Z and its standard error."""
    values, errors = contexts.new_empty(2, len(contexts), dtype=torch.float64)
    pending = torch.arange(len(contexts), device=contexts.device)
    draws = min(MAX_DRAWS, max(MIN_DRAWS, SHARED_DRAWS // len(contexts)))
    while len(pending) and draws <= MAX_DRAWS:
        for part in chunks(len(pending), max(1, BLOCK // draws)):
            log_weights = _weigh(target, proposal, contexts[pending[part]], draws, rng, bar)[1]
            variances = (log_weights.softmax(-1).square().sum(-1) - 1 / draws).clamp_min(0)
            # The logarithm of an unbiased mean is low by half its variance, which many rows would add up.
            values[pending[part]], errors[pending[part]] = log_mean_exp(log_weights) + variances / 2, variances.sqrt()
        pending, draws = pending[~(errors[pending] <= WANTED_ERROR)], 4 * draws
    for index, normaliser in _searches(target, proposal, contexts, ~(errors <= MAX_ERROR), rng, bar):
        estimate = normaliser.estimate(Budget())[0]
        values[index], errors[index] = estimate.value, (estimate.value - estimate.lower) / NORMAL_95
    return values, errors


def sample_given(target: Target, proposal: Proposal, contexts: Tensor, count: int, rng: Generator, bar: tqdm) -> Tensor:
    """(contexts, count, columns). Each row is picked by weight from its own candidates, more if they are uneven."""
    rows = target.domain.low.new_empty(len(contexts), count, target.domain.columns)
    parts = chunks(len(contexts), BLOCK // MIN_DRAWS)
    sizes = [effective_sizes(_weigh(target, proposal, contexts[part], MIN_DRAWS, rng, bar)[1]) for part in parts]
    shares = torch.cat(sizes) / MIN_DRAWS
    # Picking from k candidates is biased by about (1 / share - 1) / k.
    needed = (
        (CANDIDATES * (3 * (1 / shares - 1)).clamp_min(1).log2().ceil().exp2()).clamp_max(2 * MAX_CANDIDATES).long()
    )
    for candidates in needed[needed <= MAX_CANDIDATES].unique().tolist():
        owners = (needed == candidates).nonzero()[:, 0]
        wanted, picked = contexts[owners].repeat_interleave(count, 0), []
        for part in chunks(len(wanted), BLOCK // candidates):
            points, log_weights = _weigh(target, proposal, wanted[part], candidates, rng, bar)
            chosen = pick(log_weights.T, uniform(rng, len(points)))
            picked.append(points[torch.arange(len(points), device=rows.device), chosen])
        rows[owners] = target.domain.to_rows(torch.cat(picked))[0].view(len(owners), count, -1)
    for index, normaliser in _searches(target, proposal, contexts, needed > MAX_CANDIDATES, rng, bar):
        rows[index] = normaliser.sampler().sample(count, rng, bar)
    return rows


def _weigh(
    target: Target, proposal: Proposal, contexts: Tensor, draws: int, rng: Generator, bar: tqdm
) -> tuple[Tensor, Tensor]:
    """Points, (contexts, draws, axes), and their log weights."""
    each = contexts.repeat_interleave(draws, 0)
    points, log_weights = target.weigh(proposal, len(each), rng, each)
    bar.update(len(each))
    return points.unflatten(0, (-1, draws)), log_weights.view(-1, draws)


def _searches(
    target: Target, proposal: Proposal, contexts: Tensor, poor: Tensor, rng: Generator, bar: tqdm
) -> list[tuple[int, Normaliser]]:
    if len(chosen := poor.nonzero()[:, 0].tolist()) > MAX_SEARCHES:
        raise PoorProposalError(
            f"The proposal is too poor at {len(chosen)} contexts, such as {contexts[chosen[0]].tolist()}: they may be "
            f"unlike those that were fitted. Ask for at most {MAX_SEARCHES} of them at a time."
        )
    return [
        (index, Normaliser(target.at(contexts[index]), AtContext(proposal, contexts[index]), None, rng, bar))
        for index in chosen
    ]
