"""A user's energy on its domain, safe to call at points far wilder than its author had in mind."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.distributions import Distribution

from fml.domains.domain import Domain
from fml.proposals.base import Proposal, chunks, take

Energy = Callable[..., Tensor]
"""From (n, columns) rows, and for a conditional model (n, width) contexts, to n energies."""

_VALIDATION = threading.RLock()


def energies_of(energy: Energy, rows: Tensor, context: Tensor | None = None) -> Tensor:
    """ψ(rows) as a vector. A network's trailing unit axis is accepted; any other shape would broadcast."""
    values = torch.as_tensor(energy(rows) if context is None else energy(rows, context), device=rows.device)
    if values.shape not in ((len(rows),), (len(rows), 1)):
        raise ValueError(
            f"The energy must return one value per row: for rows shaped {tuple(rows.shape)} it returned "
            f"{tuple(values.shape)}."
        )
    return values.reshape(len(rows))


@dataclass(frozen=True)
class Target:
    """exp(-energy) on a domain. Where the energy overflows or is undefined, there is no mass."""

    energy: Energy
    domain: Domain

    def at(self, context: Tensor) -> "Target":
        """A conditional model's, for one context."""
        return Target(lambda rows: energies_of(self.energy, rows, context.expand(len(rows), -1)), self.domain)

    def energies(self, rows: Tensor, context: Tensor | None = None) -> Tensor:
        """In double precision and bounded memory, with +inf for whatever is not finite."""
        parts = [self._guarded(rows[part], take(context, part)) for part in chunks(len(rows))]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).double().nan_to_num(math.inf, math.inf, math.inf)

    def potential(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        """Minus the log of the points' unnormalised density."""
        rows, log_volumes = self.domain.to_rows(points)
        return self.energies(rows, context) - log_volumes

    @torch.no_grad()
    def log_weights(self, points: Tensor, log_probs: Tensor, context: Tensor | None = None) -> Tensor:
        return (-self.potential(points, context) - log_probs).nan_to_num(-math.inf, -math.inf, -math.inf)

    def weigh(
        self, proposal: Proposal, count: int, rng: Generator, context: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """A proposal's draws, and their log importance weights."""
        points, log_probs = proposal.sample(count, rng, context)
        return points, self.log_weights(points, log_probs, context)

    @torch.no_grad()
    def require_defined(self, points: Tensor, where: str) -> None:
        """At ordinary points, a NaN or an exception is the energy's fault, and is not hidden."""
        rows = self.domain.to_rows(points)[0]
        values = energies_of(self.energy, rows)
        if len(broken := (values.isnan() | values.isneginf()).nonzero()):
            raise ValueError(
                f"The energy is NaN or -inf at {len(broken)} of {len(rows)} {where}, such as "
                f"{[round(cell, 4) for cell in rows[broken[0, 0], :8].tolist()]}, so Z is undefined. Check the domain."
            )

    def is_differentiable(self, points: Tensor) -> bool:
        with torch.enable_grad():
            rows = self.domain.to_rows(points[:8])[0].detach().requires_grad_()
            try:
                torch.autograd.grad(energies_of(self.energy, rows).sum(), rows)
            except RuntimeError:
                return False
        return True

    def _guarded(self, rows: Tensor, context: Tensor | None) -> Tensor:
        """A torch distribution or a factorisation in the energy raises for the whole batch if one row overflows."""
        try:
            try:
                return energies_of(self.energy, rows, context)
            except ValueError:
                with _unvalidated():
                    return energies_of(self.energy, rows, context)
        except torch.linalg.LinAlgError:
            if len(rows) == 1:
                return rows.new_full((1,), math.inf)
            halves = chunks(len(rows), math.ceil(len(rows) / 2))
            return torch.cat([self._guarded(rows[half], take(context, half)) for half in halves])


@contextmanager
def _unvalidated() -> Iterator[None]:
    with _VALIDATION:
        before = Distribution._validate_args
        Distribution.set_default_validate_args(False)
        try:
            yield
        finally:
            Distribution.set_default_validate_args(before)
