"""What is known of some rows' columns, and what that says of their variables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fml.density.arrays import IMPLIED, Flags, Floats, Indices
from fml.density.model import Density
from fml.density.relations.base import Derived, Free, Relation
from fml.density.relations.linear import Linear
from fml.density.relations.lookup import Curve, Lookup
from fml.density.relations.one_hot import OneHot
from fml.density.relations.order import Offset
from fml.density.schema import Schema

Solvable = Linear | Offset | Curve
USUAL_MISSING_SHARE = 0.02


class Query(NamedTuple):
    """All three are (columns, n). A known NaN is a cell that is known to be missing."""

    values: Floats
    known: Flags
    present: Flags
    """Unknown cells that are wanted, and so must not be missing."""

    @classmethod
    def about(cls, density: Density, values: Floats, wanted: Flags) -> "Query":
        """Where cells are often missing, that one is so counts as evidence. Any other empty cell is just unknown."""
        known = ~np.isnan(values) | (missing_shares(density) >= USUAL_MISSING_SHARE)[:, None]
        # A cell may be missing only because a wanted one is, as a town's region is.
        opened, relations = wanted.copy(), [each for each in density.schema.relations if each.targets and each.sources]
        for relation in (*relations, *reversed(relations)):
            tied = [*relation.targets, *relation.sources]
            opened[tied] |= opened[tied].any(0) & np.isnan(values[tied])
        # So may one that is merely often missing with it, which would point to the few rows where it is not.
        if (known & np.isnan(values)).any():
            opened |= (density.missing_together @ wanted) & np.isnan(values)
        known &= ~opened
        known[density.schema.given] = True
        return cls(values, known & ~wanted, wanted)

    def take(self, rows: slice | Indices | Flags) -> "Query":
        return Query(self.values[:, rows], self.known[:, rows], self.present[:, rows])


def missing_shares(density: Density) -> Floats:
    """Of each column's cells in the fitted table. One that follows from others is missing when they are."""
    shares, variables = np.zeros(len(density.schema.columns)), density.proposal.wiring.variables
    for relation, part in density.schema.parts():
        if relation.size:
            own = variables[part.start]
            inherited = shares[list(relation.sources)].max(initial=0) if isinstance(relation, Derived) else 0
            shares[list(relation.targets)] = max(own.missing_share, inherited)
    return shares


@dataclass(frozen=True)
class Plan:
    """Which variables to draw, and how to make the drawn rows agree with the known columns.

    A known column that follows from unknown ones, as a total does, is met by solving for one of them: the pivot.
    """

    query: Query
    rows: Floats
    """The variables, with stand-ins for those that are not known."""
    drawn: Flags
    present: Flags
    pivots: dict[int, Indices]
    """By the position of each relation that has any: each row's pivot column, or -1."""
    indirect: Flags
    """The rows in which some known column is not simply a known variable."""

    @classmethod
    def of(cls, density: Density, query: Query) -> "Plan":
        schema, query = density.schema, _with_deductions(density, query)
        values, settled = query.values, query.known.copy()
        rows = schema.reduce(values)
        drawn, present = np.zeros(rows.shape, bool), np.zeros(rows.shape, bool)
        pivots, indirect = {}, np.zeros(rows.shape[1], bool)
        for position, (relation, part) in reversed(list(enumerate(schema.parts()))):
            if not relation.size:
                continue
            targets, sources = list(relation.targets), list(relation.sources)
            is_settled, is_empty = settled[targets].all(0), (query.known & np.isnan(values))[targets].all(0)
            open_sources = np.asarray(is_settled & ~is_empty & ~settled[sources].all(0))
            drawn[part], present[part] = ~is_settled, query.present[targets].any(0) & ~is_settled
            indirect |= settled[targets].any(0) & ~query.known[targets + sources].all(0)
            if isinstance(relation, Derived):
                rows[part] = np.where(is_settled & ~query.known[targets + sources].all(0), IMPLIED, rows[part])
            if isinstance(relation, Solvable) and open_sources.any():
                pivots[position] = pivot = _choose_pivots(schema, relation, settled, open_sources)
                settled[pivot[pivot >= 0], pivot >= 0] = True
                drawn[part] |= (pivot >= 0) & isinstance(relation, Offset)
        return cls(query, rows, drawn, present, pivots, indirect)

    def take(self, rows: Indices) -> "Plan":
        pivots = {position: pivot[rows] for position, pivot in self.pivots.items()}
        drawn, present = self.drawn[:, rows], self.present[:, rows]
        return Plan(self.query.take(rows), self.rows[:, rows], drawn, present, pivots, self.indirect[rows])

    def completed(self, schema: Schema, rows: Floats, absent: Flags) -> tuple[Floats, Floats]:
        """The columns of drawn `rows` with the known cells met, and the log Jacobian of the pivots.

        A pivot that is `absent` stays missing. Passes repeat, because one pivot may be a term of another's sum.
        """
        values, fixed = self.query.values.copy(), self.query.known.copy()
        log_jacobians, parts = np.zeros(rows.shape[1]), list(schema.parts())
        for _ in self.pivots:
            values, log_jacobians[:] = schema.restore(rows, values, fixed), 0
            for position, pivots in self.pivots.items():
                relation, part = parts[position]
                assert isinstance(relation, Solvable)
                for pivot in np.unique(pivots[pivots >= 0]).tolist():
                    solved, log_slopes = relation.solve(rows[part], values, pivot)
                    grid, chosen = schema.columns[pivot].grid, pivots == pivot
                    assert grid is not None
                    is_discrete = grid.step > 0
                    values[pivot] = np.where(chosen, np.where(absent[pivot], np.nan, grid.snap(solved)), values[pivot])
                    counts = chosen & ~absent[pivot]
                    log_jacobians += np.where(
                        counts, np.where(grid.misses(solved), -np.inf, 0 if is_discrete else log_slopes), 0
                    )
                    fixed[pivot] |= chosen
        return schema.restore(rows, values, fixed), log_jacobians


def _with_deductions(density: Density, query: Query) -> Query:
    """A set flag clears the rest of its code, and a lookup's entry that one key alone gives is that key."""
    schema, known = density.schema, query.known.copy()
    values = np.where(known, query.values, np.nan)
    free = {
        each.targets[0]: density.proposal.wiring.variables[part.start]
        for each, part in schema.parts()
        if isinstance(each, Free)
    }
    for relation in schema.relations:
        targets = list(relation.targets)
        if isinstance(relation, OneHot):
            is_set = (values[targets] == 1).any(0)
            values[targets] = np.where(is_set & ~known[targets], 0, values[targets])
            known[targets] |= is_set
        elif isinstance(relation, Lookup) and (key := free.get(source := relation.sources[0])) and not key.body:
            keys = np.full((len(values), len(key.atoms)), key.atoms)[:, ~np.isnan(key.atoms)]
            entries, first, counts = np.unique(relation.predict(keys), return_index=True, return_counts=True)
            # Unless the key is wanted or never missing, it may be that the entry stands alone.
            is_open = ~known[source] & (query.present[source] | (key.missing_share == 0))
            for entry, value in zip(entries[counts == 1], keys[source, first[counts == 1]], strict=True):
                rows = is_open & (values[relation.column] == entry)
                values[source, rows], known[source, rows] = value, True
    return Query(values, known, query.present)


def _choose_pivots(schema: Schema, relation: Relation, settled: Flags, wanted: Flags) -> Indices:
    """The finest unknown source, since any value is then on its grid. It must not be a function of other columns."""
    restored = {target for each in schema.relations if isinstance(each, Derived | OneHot) for target in each.targets}
    steps = {j: grid.step for j in relation.sources if (grid := schema.columns[j].grid) and j not in restored}
    pivots = np.full(len(wanted), -1)
    for source in sorted(steps, key=steps.__getitem__):
        pivots[wanted & (pivots < 0) & ~settled[source]] = source
    return pivots
