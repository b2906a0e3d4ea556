"""Hamiltonian annealed importance sampling (Neal, 2001; Sohl-Dickstein and Culpepper, 2012).

Chains move from the proposal to the model through q^(1-β) exp(-βψ). A pilot population chooses the
temperatures, step sizes and preconditioners. The measuring chains then follow that plan unchanged, so
they are independent and their average weight is an unbiased estimate of Z.
"""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fml.energy.hamiltonian import Chains, Terms, adapted, evaluate, hamiltonian_step
from fml.energy.proposal import Energy, Proposal, energies_of
from fml.energy.weights import PoorProposalError, effective_sample_size

LEAPFROGS = 4
PILOT_CHAINS = 256
STAGE_SPREAD = 0.5  # The standard deviation of the log weights that one pilot stage may add.
MIN_POPULATION = 2048
FINAL_MOVES = 10
MAX_STAGES = 400
MAX_STEPS = 5000


class Stage(NamedTuple):
    end: float
    step_size: float
    scale: Tensor


def annealed_log_weights(energy: Energy, proposal: Proposal, count: int, steps: int | None) -> Tensor:
    """One log weight per chain. Without `steps`, their number grows until the weights are fairly even."""
    terms = _path(energy, proposal)
    stages, _ = _plan(terms, proposal, PILOT_CHAINS)
    if steps is not None:
        return _anneal(terms, proposal, stages, count, steps)
    # With perfect mixing the log weights' variance is (stages * spread)² / steps; aim well below 1.
    steps = min(MAX_STEPS, max(64, math.ceil(6 * (len(stages) * STAGE_SPREAD) ** 2)))
    while True:
        log_weights = _anneal(terms, proposal, stages, count, steps)
        if steps == MAX_STEPS or not effective_sample_size(log_weights) < count / 4:
            return log_weights
        steps = min(MAX_STEPS, 4 * steps)


def annealed_samples(energy: Energy, proposal: Proposal, count: int) -> Tensor:
    """The pilot's population, made large, after further moves that separate its resampled copies."""
    terms = _path(energy, proposal)
    stages, chains = _plan(terms, proposal, max(count, MIN_POPULATION))
    for _ in range(FINAL_MOVES):
        chains, _ = _move(terms, chains, 1.0, stages[-1].step_size, stages[-1].scale)
    return chains.rows[:count]


def _path(energy: Energy, proposal: Proposal) -> Terms:
    return lambda rows: -proposal.log_prob(rows), partial(energies_of, energy)


def _anneal(terms: Terms, proposal: Proposal, stages: list[Stage], count: int, steps: int) -> Tensor:
    ends = [0.0, *(stage.end for stage in stages)]
    chains = evaluate(terms, proposal.sample(count)[0])
    log_weights = torch.zeros(count, dtype=torch.float64, device=proposal.device)
    beta = 0.0
    for step in range(1, steps + 1):
        position = step * len(stages) / steps
        index = math.ceil(position) - 1
        previous, beta = beta, ends[index] + (position - index) * (ends[index + 1] - ends[index])
        log_weights += (beta - previous) * _log_ratio(chains)
        if step < steps:
            chains, _ = _move(terms, chains, beta, stages[index].step_size, stages[index].scale)
    return log_weights


def _plan(terms: Terms, proposal: Proposal, count: int) -> tuple[list[Stage], Chains]:
    """Sequential Monte Carlo with stages of equal difficulty."""
    count = max(count, 4 * proposal.columns)
    chains = evaluate(terms, proposal.sample(count)[0])
    stages: list[Stage] = []
    beta, step_size = 0.0, 0.5
    while beta < 1:
        ratio = _log_ratio(chains)
        if ratio.isnan().any():
            raise ValueError("The energy is NaN at some of the proposal's draws, so Z is undefined.")
        spread = float(ratio[ratio.isfinite()].std()) if ratio.isfinite().sum() > 1 else math.inf
        if len(stages) == MAX_STAGES or not math.isfinite(spread):
            raise PoorProposalError(
                f"The proposal is too poor to estimate log Z: annealing from it stalled at β = {beta:.2g}. "
                "Check that exp(-energy) is integrable, and use a proposal closer to the model."
            )
        # The second limit keeps a first stage from leaping over a model that the pilot has not met yet.
        end = min(1.0, beta + STAGE_SPREAD / (spread + 1e-12), beta + 0.25)
        chains = chains.select(torch.multinomial(((end - beta) * ratio).softmax(0), count, replacement=True))
        beta, scale = end, _preconditioner(chains.rows)
        for attempt in range(12):
            chains, acceptance = _move(terms, chains, beta, step_size, scale)
            step_size = min(adapted(step_size, acceptance), 1.0)
            if attempt > 0 and acceptance > 0.5:
                break
        stages.append(Stage(beta, step_size, scale))
    return stages, chains


def _log_ratio(chains: Chains) -> Tensor:
    """log(exp(-ψ) / q); zero weight for a chain that rounding started outside the support."""
    proposal_potential, energy = chains.potentials.double()
    return (proposal_potential - energy).masked_fill(proposal_potential.isposinf(), -math.inf)


def _move(terms: Terms, chains: Chains, beta: float, step_size: float, scale: Tensor) -> tuple[Chains, float]:
    return hamiltonian_step(terms, scale.new_tensor([1 - beta, beta]), chains, step_size, LEAPFROGS, scale)


def _preconditioner(rows: Tensor) -> Tensor:
    count, columns = rows.shape
    covariance = rows.double().T.cov().reshape(columns, columns)
    shrinkage = min(1.0, 4 * (columns / count) ** 2 + 1e-6)
    diagonal = (covariance.diagonal() + 1e-24).diag()
    return torch.linalg.cholesky(torch.lerp(covariance, diagonal, shrinkage)).to(rows.dtype)
