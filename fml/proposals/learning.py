"""Two ways for a proposal to learn: from points, by maximum likelihood; and from an energy, with no MCMC."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import chunks, take
from fml.randomness import indices, shuffled
from fml.training import Update, cosine, train

Potential = Callable[[Tensor, Tensor | None], Tensor]
"""From points and their contexts to minus the log of an unnormalised density of the points."""

BATCH_SIZE, BATCHES_PER_POOL = 256, 16
ANCHOR_SHARE = 1 / 32  # More would be learned by heart.
CONDITIONAL_GROUP = 4
FITTING_SPEED = 3.0
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 2000
MAX_GRADIENT_NORM = 10.0


class Anchors(NamedTuple):
    """Points where the model is known to have mass, which a proposal must not forget: data, or particles."""

    points: Tensor
    context: Tensor | None = None

    @classmethod
    def joined(cls, parts: "list[Anchors]") -> "Anchors":
        contexts = [part.context for part in parts if part.context is not None]
        return cls(torch.cat([part.points for part in parts]), torch.cat(contexts) if contexts else None)

    def take(self, index: Tensor | slice) -> "Anchors":
        return Anchors(self.points[index], take(self.context, index))


def fit_points(proposal: Autoregressive, anchors: Anchors, steps: int, rng: Generator) -> None:
    """Maximum likelihood, stopped where it is best on some held-out points."""
    order = shuffled(rng, len(anchors.points))
    cut = min(MAX_HELD_OUT, math.ceil(HELD_OUT_SHARE * len(order)))
    held_out, training = anchors.take(order[:cut]), order[cut:]
    train(
        proposal,
        [Update(lambda batch: -proposal.log_prob(*batch).mean(), proposal.optimizer(FITTING_SPEED), MAX_GRADIENT_NORM)],
        steps,
        next_batch=lambda step: anchors.take(training[indices(rng, len(training), BATCH_SIZE)]),
        schedule=cosine,
        validate=lambda: -float(proposal.score(*held_out).mean()),
        check_every=10,
        patience=3,
        progress=False,
    )


class Batch(NamedTuple):
    """Points in groups that share a context, with their potentials and their log densities when they were drawn."""

    points: Tensor
    context: Tensor | None
    potentials: Tensor
    drawn_log_probs: Tensor


def approach(
    proposal: Autoregressive, potential: Potential, anchors: Anchors, steps: int, rng: Generator, speed: float = 1.0
) -> None:
    """Move the proposal towards the model by evening out the log weights of its own draws and of the anchors."""
    batches: list[Batch] = []

    def next_batch(step: int) -> Batch:
        if not batches:
            batches.extend(draw_batches(proposal, potential, anchors, min(BATCHES_PER_POOL, steps - step), rng))
        return batches.pop()

    update = Update(partial(balancing_loss, proposal), proposal.optimizer(speed), MAX_GRADIENT_NORM)
    train(proposal, [update], steps, next_batch=next_batch, schedule=cosine, progress=False)


@torch.no_grad()
def draw_batches(
    proposal: Autoregressive, potential: Potential, anchors: Anchors, count: int, rng: Generator
) -> list[Batch]:
    """Several at once, because a draw costs one pass for each axis however many points it makes."""
    group = BATCH_SIZE if anchors.context is None else CONDITIONAL_GROUP
    groups, anchored = count * BATCH_SIZE // group, math.ceil(ANCHOR_SHARE * group)
    chosen = anchors.take(indices(rng, len(anchors.points), groups * anchored))
    drawn = proposal.sample(groups * (group - anchored), rng, repeated(chosen.context, group - anchored))
    points, log_probs = (
        torch.cat([own.unflatten(0, (groups, -1)), draws.unflatten(0, (groups, -1))], 1)
        for own, draws in zip((chosen.points, proposal.score(*chosen)), drawn, strict=True)
    )
    points, context = points.flatten(0, 1), repeated(chosen.context, group)
    potentials = potential(points, context).view(groups, group)
    return [
        Batch(points[part], take(context, part), *columns)
        for part, *columns in zip(
            chunks(len(points), BATCH_SIZE), potentials.chunk(count), log_probs.chunk(count), strict=True
        )
    ]


def balancing_loss(proposal: Autoregressive, batch: Batch) -> Tensor:
    """Its gradient raises q where the weight is above its group's average, and lowers it elsewhere.

    With very uneven weights that is the gradient of the log weights' variance (Richter et al., 2020). With even ones it
    is that of KL(p ‖ q), which cares more for the tails. Both are exactly zero at q = p, so the noise fades.
    """
    log_probs = proposal.log_prob(batch.points, batch.context).view_as(batch.potentials)
    with torch.no_grad():
        log_weights = (-batch.potentials - log_probs).nan_to_num(-1e9, 1e9, -1e9)
        log_weights = log_weights - log_weights.kthvalue(math.ceil(0.6 * log_probs.shape[1]), -1, True).values
        temperature = (2 * log_weights.clamp(-10, 10).abs().mean()).clamp_min(1)
        # A point that q has since left counts for less. Otherwise q could gain without limit by fleeing it.
        staleness = (log_probs - batch.drawn_log_probs).nan_to_num(0.0).clamp(-30, 0)
        coefficients = (log_weights / temperature + staleness).softmax(-1) - staleness.softmax(-1)
    return -(coefficients * log_probs).sum(-1).mean()


def repeated(context: Tensor | None, times: int) -> Tensor | None:
    return None if context is None else context.repeat_interleave(times, 0)
