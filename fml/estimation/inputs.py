"""From what a user passes to a checked problem. Each error names the row or column at fault."""

from typing import Any

import torch
from torch import Generator, nn

from fml.domains.constraints import DomainLike
from fml.domains.domain import Domain, as_table
from fml.energy.partition import domain_and_start
from fml.energy.weights import PoorProposalError
from fml.estimation.problem import Problem
from fml.proposals.base import take
from fml.proposals.given import DistributionLike, GivenProposal
from fml.runtime import evaluating, first_tensor

MIN_ROWS = 2
TELLING_ROWS = 30  # With this many, a column of two values is no accident.


def checked_problem(
    energy: nn.Module, data: Any, context: Any, proposal: DistributionLike | None, domain: DomainLike | None
) -> tuple[Problem, GivenProposal | None]:
    like = first_tensor(energy)
    assert like is not None
    rows = as_table(data, "data", like)
    space, given = domain_and_start(proposal, domain, rows.shape[1], like)
    problem = _problem(
        energy, space, rows, context, "data", "the domain" if domain or not given else "the proposal's support"
    )
    if len(rows) < MIN_ROWS:
        raise ValueError(f"data has {len(rows)} row, and a fit needs at least {MIN_ROWS}.")
    if domain is None and given is None:
        _refuse_discrete_columns(rows)
    _refuse_constant_columns(rows, space)
    with evaluating(energy):
        problem.require_finite_energies()
        _require_periodic(problem)
    return problem, given


def held_out_problem(problem: Problem, validation: Any) -> Problem:
    if problem.context is not None and not (isinstance(validation, tuple) and len(validation) == 2):
        raise ValueError("With a context, validation must be the pair (rows, context).")
    rows, context = (validation, None) if problem.context is None else validation
    return _problem(problem.energy, problem.domain, rows, context, "validation", "the domain")


def require_covered(problem: Problem, proposal: GivenProposal | None, rng: Generator) -> None:
    """A proposal that is kept as it is must reach the data."""
    if proposal is None:
        raise ValueError("adapt=False needs a proposal whose support is the domain.")
    with torch.no_grad():
        typical = proposal.row_log_prob(problem.rows[:: max(1, len(problem.rows) // 4096)]).median()
        lowest = proposal.row_log_prob(proposal.sample_rows(4096, rng)).min()
    if typical < lowest - 10:
        raise PoorProposalError(
            "The proposal's draws never come near most rows of data. Centre it on them and widen it."
        )


def _problem(energy: nn.Module, domain: Domain, data: Any, context: Any, name: str, whose: str) -> Problem:
    rows = domain.as_rows(data, name)
    domain.require_inside(rows, name, whose)
    if context is not None:
        context = as_table(context, "context", rows)
        if len(context) != len(rows):
            raise ValueError(f"{name} has {len(rows)} rows, but its context has {len(context)}.")
    return Problem(energy, domain, domain.projected(rows), context)


def _refuse_discrete_columns(rows: torch.Tensor) -> None:
    low, high = rows.aminmax(dim=0)
    if len(rows) >= TELLING_ROWS and len(columns := ((rows == low) | (rows == high)).all(0).nonzero()):
        column = int(columns[0])
        raise ValueError(
            f"Column {column} of data holds only {sorted({float(low[column]), float(high[column])})}, but the domain "
            "is real by default. Pass domain=constraints.boolean, with spins as 0 and 1, or whichever domain you mean."
        )


def _refuse_constant_columns(rows: torch.Tensor, domain: Domain) -> None:
    names = [block.name for block in domain.blocks for _ in range(block.columns)]
    for column in (rows == rows[0]).all(0).nonzero()[:, 0].tolist():
        if len(rows) >= TELLING_ROWS and names[column] not in ("discrete", "one-hot", "uncharted"):
            raise ValueError(f"Column {column} of data is constant, so no density can describe it. Leave it out.")


@torch.no_grad()
def _require_periodic(problem: Problem) -> None:
    """Draws lie between -π and π, so an energy that tells them from the data's own angles would be fitted wrongly."""
    if "circle" in problem.domain.names:
        rows, context = problem.rows[:256], take(problem.context, slice(256))
        wrapped = problem.domain.to_rows(problem.domain.to_points(rows))[0]
        before, after = (problem.target.energies(each, context) for each in (rows, wrapped))
        if not torch.allclose(before, after, rtol=1e-3, atol=1e-2):
            raise ValueError(
                "On a circle the energy must not change when an angle turns by 2π. Are the data in radians?"
            )
