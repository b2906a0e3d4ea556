"""The matched start: parameters at which the energy is as close as it can be to a proposal fitted to the data.

From an arbitrary start the first importance weights are degenerate. Minimising the variance of ψ + log q needs none.
"""

import math
from collections.abc import Callable
from functools import partial

from torch import Generator, Tensor
from torch.nn.functional import huber_loss

from fml.domains.domain import LINES
from fml.energy.target import energies_of
from fml.energy.weights import MIN_EFFECTIVE_SAMPLES
from fml.estimation.information import Metric, moments
from fml.estimation.pool import Pool, effective_draws
from fml.estimation.problem import Problem
from fml.estimation.pseudo_likelihood import PseudoLikelihood
from fml.estimation.steps import Limits, damped_step, step
from fml.proposals.base import Proposal, take
from fml.randomness import indices, normal
from fml.training import Update, adam, cosine, train

MAX_ROUNDS, PATIENCE = 200, 3
DAMPINGS = (10.0, 0.3, 0.01, 1e-4, 1e-6, 0.0)  # In units of the misfit.
MAX_RESTARTED_PARAMETERS = 40
NETWORK_STEPS, NETWORK_BATCH = 300, 256


def match_parameters(problem: Problem, proposal: Proposal, rng: Generator) -> Metric | None:
    """By Gauss-Newton rounds. A linear model's metric stays true, and is returned."""
    size = max(4096, 4 * problem.size)
    pool = Pool.draw(problem, proposal, size, rng, least_draws=4)
    used = pool.typical & pool.log_weights().isfinite()
    weights = used / used.sum(-1, keepdim=True).clamp_min(1).double()

    def evaluate() -> tuple[float, Callable[[], Tensor]]:
        errors = -pool.log_weights().masked_fill(~used, 0)
        errors = errors - (weights * errors).sum(-1, keepdim=True)
        slopes = (weights * errors).flatten() / len(errors)
        value = float(slopes @ errors.flatten()) / 2
        return value, partial(problem.gradient, pool.rows, pool.context, slopes)

    metric = Metric.of(moments(pool, weights, size), problem.domain.dtype)
    if problem.is_linear:
        step(problem, evaluate, metric, Limits(math.inf, 0.01, 10))
        return metric
    _leave_saddle(problem, pool, metric, rng)
    start, misfits = problem.theta, [evaluate()[0]]
    while len(misfits) < MAX_ROUNDS and not (len(misfits) > PATIENCE and misfits[-1] >= 0.98 * misfits[-1 - PATIENCE]):
        found, dampings = moments(pool, weights, size), [misfits[-1] * damping for damping in DAMPINGS]
        misfits.append(damped_step(problem, evaluate, found, None, Limits(math.inf, 0.01, 2), dampings).value)
    if problem.domain.mask(*LINES).any():
        _take_second_opinion(PseudoLikelihood(problem, rng), start)
    return None


def _take_second_opinion(pseudo: PseudoLikelihood, start: Tensor) -> None:
    """Rescue a match that spills. Where it is cheap, also climb from the user's start, and keep the better end."""
    problem = pseudo.problem
    if pseudo.spills():
        pseudo.maximise()
    if problem.size <= MAX_RESTARTED_PARAMETERS:
        matched, loss = problem.theta, pseudo.loss()
        problem.theta = start
        # A step across zero can land in another family, as a negative shape turns a Weibull into a Fréchet.
        pseudo.maximise(keep_signs=True)
        if not pseudo.loss() < loss - pseudo.noise:
            problem.theta = matched


def _leave_saddle(problem: Problem, pool: Pool, metric: Metric, rng: Generator) -> None:
    """Equal components or zero weights are a saddle that no gradient leaves, so they get a nudge."""
    theta = problem.theta
    nudge = metric.null @ normal(rng, metric.null.shape[1]).double()
    if nudge.any():
        problem.theta = theta + 0.1 * nudge / nudge.abs().max()
        if not math.isfinite(pool.loss(pool.log_weights())):
            problem.theta = theta


def match_network(problem: Problem, proposal: Proposal, learning_rate: float, rng: Generator) -> None:
    """By Adam, on pairs of draws that share a context. Draws from the tails teach a bare network to grow there."""
    pool = Pool.draw(problem, proposal, NETWORK_STEPS * NETWORK_BATCH // 4, rng, least_draws=4)
    (groups, draws), log_weights = pool.log_probs.shape, pool.log_weights()
    if effective_draws(log_weights) > MIN_EFFECTIVE_SAMPLES and pool.loss(log_weights) < _proposal_loss(pool, proposal):
        return  # It has been trained before, and matching would only undo that.
    usable = (log_weights.isfinite() & (pool.log_probs > pool.log_probs.median(-1, True).values - 20)).flatten()

    def next_batch(step: int) -> Tensor:
        pairs = draws * indices(rng, groups, NETWORK_BATCH // 2, 1) + indices(rng, draws, NETWORK_BATCH // 2, 2)
        return pairs[usable[pairs].all(-1)].flatten()

    def loss(index: Tensor) -> Tensor:
        errors = (
            energies_of(problem.energy, pool.rows[index], take(pool.context, index)) + pool.log_probs.flatten()[index]
        )
        return huber_loss(errors[::2], errors[1::2])

    update = Update(loss, adam(problem.parameters.values(), learning_rate), 10.0)
    train(problem.energy, [update], NETWORK_STEPS, next_batch=next_batch, schedule=cosine, progress=False)


def _proposal_loss(pool: Pool, proposal: Proposal) -> float:
    """Its own negative log-likelihood, on the pool's rows of data."""
    points = pool.problem.domain.to_points(pool.data)
    return float((pool.problem.domain.to_rows(points)[1] - proposal.score(points, pool.data_context)).mean())
