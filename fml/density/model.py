"""The fitted density in model coordinates: scores, exact samples and normalisers."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from fml.density.autoregressive import AutoregressiveEnsemble, views_of
from fml.density.correction import Correction, agreement
from fml.density.mixture import MixtureMember
from fml.density.piecewise import PiecewiseLinear
from fml.energy.weights import LogPartition, bounded_estimate
from fml.fenchel import log_mean_exp
from fml.proposals.base import pick
from fml.runtime import keep_freed_memory

CELLS_PER_BLOCK = 6_000  # Rows times columns whose activations stay in a CPU's cache.
CELLS_PER_ROUND = 100_000
MIN_ROWS_PER_ROUND = 4096  # A round visits each column in turn, at a cost that only many rows repay.
CONTEXT_DRAWS = 512


class DensityModel(nn.Module):
    """p(targets | context) = q exp(f) / Z(context), on (columns, n) coordinates with the context first.

    A plain density is the case of an empty context.
    """

    log_shares: Tensor  # (members + 1, 1): each network member's share of q, then the Gaussian mixture's

    def __init__(
        self,
        marginals: PiecewiseLinear,
        ensemble: AutoregressiveEnsemble,
        mixture: MixtureMember,
        log_shares: Tensor,
        correction: Correction | None = None,
    ) -> None:
        super().__init__()
        keep_freed_memory()
        self.marginals, self.ensemble, self.mixture, self.correction = (
            marginals,
            ensemble,
            mixture,
            correction,
        )
        self.register_buffer("log_shares", log_shares)

    @property
    def given(self) -> int:
        return self.ensemble.given

    @property
    def targets(self) -> int:
        return len(self.ensemble.input_mask)

    def empty_context(self, count: int) -> Tensor:
        return self.log_shares.new_empty(0, count)

    def member_log_probs(self, coordinates: Tensor) -> Tensor:
        def block(part: Tensor) -> Tensor:
            networks = self.ensemble(views_of(part, self.marginals))
            return torch.cat([networks, self.mixture(part, self.given).unsqueeze(0)])

        return self._by_blocks(block, coordinates)

    def features(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """log q, and what the correction reads."""
        members = self.member_log_probs(coordinates)
        proposal = (members + self.log_shares).logsumexp(0)
        return proposal, agreement(members[:-1], members[-1], proposal)

    def terms(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """log q and f."""

        def block(part: Tensor) -> Tensor:
            proposal, features = self.features(part)
            correction = torch.zeros_like(proposal) if self.correction is None else self.correction(features)
            return torch.stack([proposal, correction])

        proposal, correction = self._by_blocks(block, coordinates, 16)
        return proposal, correction

    def propose(self, context: Tensor, uniforms: Tensor) -> Tensor:
        """One draw from q per context, determined by (1 + 2 · targets, n) uniform numbers."""
        uniforms = uniforms.to(context.device).clamp(1e-7, 1 - 1e-7)
        member = pick(self.log_shares.expand(-1, context.shape[1]), uniforms[0])
        uniforms = uniforms[1:].unflatten(0, (2, self.targets))
        *networks, mixture = ((member == m).nonzero()[:, 0] for m in range(len(self.log_shares)))
        coordinates = context.new_empty(self.given + self.targets, len(member))
        coordinates[:, mixture] = self.mixture.sample(context[:, mixture], uniforms[..., mixture])
        padded = nn.utils.rnn.pad_sequence(networks, batch_first=True)
        if padded.numel():
            with torch.no_grad():
                draws = self.ensemble.sample(
                    self.marginals, context[:, padded].movedim(1, 0), uniforms[:, :, padded].movedim(2, 0)
                )
            for rows, drawn in zip(networks, draws, strict=True):
                coordinates[:, rows] = drawn[:, : len(rows)]
        return coordinates

    def draw(self, context: Tensor, rng: torch.Generator) -> Tensor:
        """One independent draw from q per context."""
        return torch.cat(
            [
                self.propose(part, torch.rand(1 + 2 * self.targets, part.shape[1], generator=rng))
                for part in context.split(self._round_size, 1)
            ],
            1,
        )

    def sample(self, context: Tensor, rng: torch.Generator) -> Tensor:
        """One exact draw from p per context, by rejection from q."""
        coordinates = context.new_empty(self.given + self.targets, context.shape[1])
        pending = torch.arange(context.shape[1], device=context.device)
        while len(pending):
            # The last few rows get several tries at once, rather than many nearly empty rounds.
            tries = min(max(1, 1024 // len(pending)), 16)
            draws = self.draw(context[:, pending].repeat_interleave(tries, 1), rng)
            chance = self.terms(draws)[1].exp()
            accepted = (torch.rand(len(chance), generator=rng).to(chance) < chance).view(-1, tries)
            first = torch.arange(len(pending), device=context.device) * tries + accepted.byte().argmax(1)
            coordinates[:, pending] = draws[:, first]
            pending = pending[~accepted.any(1)]
        return coordinates

    def log_partition(self, margin: float, rng: torch.Generator) -> LogPartition:
        """log Z of a plain density, from enough independent draws for an interval of ±`margin`."""
        if self.correction is None:
            return LogPartition(0.0, 0.0, 0.0, math.inf, 0, "exact")
        return bounded_estimate(lambda count: self.terms(self.draw(self.empty_context(count), rng))[1], margin)

    def context_log_partitions(self, context: Tensor) -> Tensor:
        """b(context) = log Z(context) for each row, by one fixed quasi-Monte Carlo rule."""
        if self.correction is None:
            return context.new_zeros(context.shape[1])
        distinct, inverse = context.unique(dim=1, return_inverse=True)
        rule = torch.quasirandom.SobolEngine(1 + 2 * self.targets, scramble=True, seed=0).draw(CONTEXT_DRAWS).T
        estimates = []
        for part in distinct.split(max(1, self._round_size // CONTEXT_DRAWS), 1):
            draws = self.propose(part.repeat_interleave(CONTEXT_DRAWS, 1), rule.repeat(1, part.shape[1]))
            estimates.append(log_mean_exp(self.terms(draws)[1].view(-1, CONTEXT_DRAWS)))
        return torch.cat(estimates)[inverse]

    @property
    def _round_size(self) -> int:
        return self._scaled(max(MIN_ROWS_PER_ROUND, CELLS_PER_ROUND // (self.given + self.targets)))

    def _scaled(self, rows: int) -> int:
        return rows * (32 if self.log_shares.is_cuda else 1)

    @torch.no_grad()
    def _by_blocks(self, function: Callable[[Tensor], Tensor], coordinates: Tensor, blocks: int = 1) -> Tensor:
        """Padded to whole vector lanes, so that a row's score does not depend on the rows beside it."""
        columns, count = coordinates.shape
        size = blocks * self._scaled(64 * max(1, CELLS_PER_BLOCK // columns // 64))
        parts = (nn.functional.pad(part, (0, -part.shape[1] % 64)) for part in coordinates.split(size, 1))
        return torch.cat([function(part) for part in parts], 1)[:, :count]
