"""The fitted density p = q exp(f) / Z over a schema's variables: scores, exact samples and normalisers."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch
from scipy.special import logsumexp

from fml.density.arrays import Flags, Floats
from fml.density.correction.bounded import Correction
from fml.density.proposal.blend import Evaluation, Proposal
from fml.density.schema import Schema
from fml.density.variables.variable import NEVER
from fml.energy.weights import LogPartition, bounded_estimate
from fml.proposals.base import chunks

CONTEXT_DRAWS = 512
MAX_ENUMERATED = 20_000
PATTERN_DRAWS, MIN_GAP_CORRELATION = 2048, 0.3
MAX_TRIES = 20_000
EXACT = LogPartition(0.0, 0.0, 0.0, math.inf, 0, "exact")


@dataclass
class Density:
    """exp(f) is zero on a draw that breaks a rule. Rows are (variables, n) unless they are called values."""

    schema: Schema
    proposal: Proposal
    correction: Correction | None
    log_escape: float
    """What each impossible cell or broken rule adds to a score. Such rows are never sampled, and are no part of Z."""
    log_partition: LogPartition | None
    """None if each context has its own."""

    @property
    def targets(self) -> int:
        """The number of variables that are not given."""
        return int((~self.schema.given_variables).sum())

    @cached_property
    def missing_together(self) -> Flags:
        """(columns, columns): the pairs whose cells tend to be missing in the same rows."""
        draws = self.propose(self.empty_contexts(PATTERN_DRAWS), np.random.default_rng(0))
        gaps = np.isnan(self.schema.restore(draws))
        gaps = gaps - gaps.mean(1, keepdims=True)
        sizes = np.linalg.norm(gaps, axis=1)
        return gaps @ gaps.T > MIN_GAP_CORRELATION * np.outer(sizes, sizes)

    def log_prob(self, values: Floats) -> Floats:
        """Of rows of the table's columns, in their units, conditional on the given ones."""
        return np.concatenate([self._log_prob(values[:, part]) for part in self._rounds(values.shape[1])])

    def log_unnormalised(self, rows: Floats, evaluation: Evaluation) -> Floats:
        """log q + f, in the variables' own units."""
        scores, networks = evaluation.log_prob + self.log_correction(evaluation), self.proposal.wiring.networks
        for j, (variable, encoded) in enumerate(zip(self.proposal.wiring.variables, evaluation.encoded, strict=True)):
            if not variable.given:
                scores += variable.log_adjustments(rows[j], encoded) + self.log_escape * ~encoded.possible
                if j not in networks:
                    scores += np.where(encoded.via_atom > NEVER, encoded.via_atom, 0.0)
        return scores

    def log_proposal(self, rows: Floats) -> Floats:
        """log q, in the variables' own units. An impossible cell counts for nothing."""
        parts = []
        for part in self._rounds(rows.shape[1]):
            evaluation = self.proposal.evaluate(rows[:, part])
            cells = zip(self.proposal.wiring.variables, rows[:, part], evaluation.encoded, strict=True)
            parts.append(evaluation.log_prob + sum(each.log_adjustments(own, encoded) for each, own, encoded in cells))
        return np.concatenate(parts)

    def log_correction(self, evaluation: Evaluation) -> Floats:
        return 0 * evaluation.log_prob if self.correction is None else self.correction(self.proposal, evaluation)

    def contexts(self, values: Floats) -> Floats:
        """Rows that hold the given variables alone, with zeros for the others."""
        return self._context_of(self.schema.reduce(values))

    def empty_contexts(self, count: int) -> Floats:
        return np.zeros((len(self.schema.given_variables), count))

    def propose(self, contexts: Floats, uniforms: Floats | np.random.Generator) -> Floats:
        """One draw from q for each context, from (1 + 2 · targets, n) uniform numbers or from a generator."""
        if isinstance(uniforms, np.random.Generator):
            uniforms = uniforms.random((1 + 2 * self.targets, contexts.shape[1]))
        unknown = np.broadcast_to(~self.schema.given_variables[:, None], contexts.shape)
        parts = self._rounds(contexts.shape[1])
        return np.hstack([self.proposal.draw(contexts[:, part], unknown[:, part], uniforms[:, part]) for part in parts])

    def log_acceptance(self, rows: Floats) -> Floats:
        """f, which is -inf for a row that is not admitted."""
        scores = np.where(self.schema.admits(rows), 0.0, -np.inf)
        for part in self._rounds(len(scores)) if self.correction else []:
            scores[part] += self.log_correction(self.proposal.evaluate(rows[:, part]))
        return scores

    def sample(self, contexts: Floats, rng: np.random.Generator) -> Floats:
        """One exact draw from p for each context, by rejection from q."""
        return np.hstack([self._sample(contexts[:, part], rng) for part in self._rounds(contexts.shape[1])])

    def estimate_log_partition(self, margin: float, rng: np.random.Generator) -> LogPartition | None:
        """A plain density's: summed if it has few possible rows, and otherwise to within ±`margin`."""
        if self.correction is None and not self.schema.can_reject:
            return EXACT
        if self.schema.given_variables.any():
            return None
        if (outcomes := self._outcomes(MAX_ENUMERATED)) is not None:
            value = float(logsumexp(self._log_masses(outcomes)))
            return LogPartition(value, value, value, math.inf, outcomes.shape[1], "exact")
        return bounded_estimate(
            lambda count: torch.from_numpy(self.log_acceptance(self.propose(self.empty_contexts(count), rng))), margin
        )

    def log_partitions(self, contexts: Floats) -> Floats:
        """b(context) = log Z(context) for each row: summed if it can be, and otherwise by a fixed quasi-random rule."""
        if self.log_partition is not None:
            return np.full(contexts.shape[1], self.log_partition.value)
        _, first, inverse = np.unique(np.nan_to_num(contexts, nan=-1e308), True, True, axis=1)
        outcomes, given = self._outcomes(CONTEXT_DRAWS), self.schema.given_variables[:, None]
        sobol = torch.quasirandom.SobolEngine(1 + 2 * self.targets, scramble=True, seed=0)
        rule = sobol.draw(CONTEXT_DRAWS, dtype=torch.float64).T.numpy() if outcomes is None else outcomes
        estimates = []
        for part in chunks(len(first), max(1, self.proposal.round_size // rule.shape[1])):
            own = contexts[:, first[part]]
            repeated, tiled = own.repeat(rule.shape[1], 1), np.tile(rule, own.shape[1])
            if outcomes is None:
                terms = self.log_acceptance(self.propose(repeated, tiled)) - math.log(CONTEXT_DRAWS)
            else:
                terms = self._log_masses(np.where(given, repeated, tiled))
            estimates.append(logsumexp(terms.reshape(own.shape[1], -1), 1))
        return np.concatenate(estimates)[inverse].clip(self.log_escape - math.log(CONTEXT_DRAWS))

    def _log_prob(self, values: Floats) -> Floats:
        rows, schema = self.schema.reduce(values), self.schema
        scores = self.log_unnormalised(rows, self.proposal.evaluate(rows)) - self.log_partitions(self._context_of(rows))
        return scores + self.log_escape * schema.broken_rules(values) - schema.log_units(rows)

    def _context_of(self, rows: Floats) -> Floats:
        return np.where(self.schema.given_variables[:, None], rows, 0.0)

    def _log_masses(self, rows: Floats) -> Floats:
        return np.where(self.schema.admits(rows), self.log_unnormalised(rows, self.proposal.evaluate(rows)), -np.inf)

    def _outcomes(self, most: int) -> Floats | None:
        """Every possible value of the modelled variables, if there are at most so many."""
        variables = self.proposal.wiring.variables
        options = [np.zeros(1) if each.given else each.atoms for each in variables]
        if any(each.body and not each.given for each in variables) or math.prod(map(len, options)) > most:
            return None
        return np.array(list(product(*options))).T

    def _sample(self, contexts: Floats, rng: np.random.Generator) -> Floats:
        rows, pending, spent = contexts.copy(), np.arange(contexts.shape[1]), 0
        alike = not self.schema.given_variables.any()
        rate = 0.3 if self.log_partition is None else math.exp(self.log_partition.value)
        while len(pending):
            # The last few rows get several tries at once, rather than many nearly empty rounds.
            tries = 1 if rate == 1 else max(1, min(1024 // len(pending), 16 + spent))
            count = math.ceil((len(pending) + 3 * math.sqrt(len(pending)) * (rate < 1)) / rate)
            draws = self.propose(self.empty_contexts(count) if alike else contexts[:, pending].repeat(tries, 1), rng)
            accepted = rng.random(draws.shape[1]) < np.exp(self.log_acceptance(draws))
            if alike:
                kept = draws[:, accepted][:, : len(pending)]
                rows[:, pending[: kept.shape[1]]], pending = kept, pending[kept.shape[1] :]
                continue
            accepted = accepted.reshape(-1, tries)
            rows[:, pending] = draws[:, np.arange(len(pending)) * tries + accepted.argmax(1)]
            pending = pending[~accepted.any(1)]
            if len(pending) and (spent := spent + tries) > MAX_TRIES:
                given = np.isin(np.arange(len(self.schema.columns)), self.schema.given)
                cells = self.schema.describe_row(self.schema.restore(rows[:, pending[:1]])[:, 0], given)
                raise ValueError(f"No row with {cells} keeps the table's rules: {'; '.join(self.schema.rules)}.")
        return rows

    def _rounds(self, count: int) -> list[slice]:
        return list(chunks(count, self.proposal.round_size))
