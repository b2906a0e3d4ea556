"""The stochastic Fenchel bound, with a dual that cannot lag behind log Z.

As in the paper, the dual of a row x is u = ψ(x) + b. The bound's gradient is then the likelihood's, times the positive
factor Z exp(-b). So an error in b changes the length of a step and never its direction, even with one draw a row.
"""

import math

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import huber_loss

from fml.estimation.batches import Batch, Batches
from fml.estimation.objectives import Objective, OptimizerFactory
from fml.estimation.pool import Pool
from fml.estimation.problem import Problem
from fml.fenchel import fenchel_bound, log_mean_exp
from fml.networks import mlp
from fml.proposals.straightening import robust_scale
from fml.randomness import indices
from fml.runtime import require_counts
from fml.training import Update, adam, cosine, train

REMEMBERED_DRAWS = 512
DUAL_HIDDEN, DUAL_RATE, DUAL_STEPS = (64, 64), 0.005, 300


def anchored_bound(data_energies: Tensor, log_weights: Tensor, dual: Tensor) -> Tensor:
    """ψ(x) + the bound on log Z at `dual`, where the dual moves with ψ(x). One value for each group."""
    return data_energies + fenchel_bound(log_weights, dual - (data_energies - data_energies.detach()))


class TrackedFenchel(Objective):
    """b is tracked, not descended: exp(b) is a running mean of the weights, measured from the data's mean energy.

    So an energy whose level drifts takes b along. The first `dual_warmup` steps move b alone.
    """

    def __init__(self, problem: Problem, batches: Batches, rng: Generator, *, dual_warmup: int = 0) -> None:
        super().__init__(problem, batches, rng)
        require_counts(0, dual_warmup=dual_warmup)
        self.dual_warmup, self.forgetting = dual_warmup, min(0.5, batches.draws / REMEMBERED_DRAWS)
        pool = Pool.draw(problem, batches.proposal, 8192, rng)
        self.offset = nn.Parameter(problem.rows.new_tensor(pool.loss(pool.log_weights())))

    @property
    def learned_log_partition(self) -> float:
        with torch.no_grad():
            return self.offset.item() - float(self.problem.target.energies(self.problem.rows).mean())

    def updates(self, make_optimizer: OptimizerFactory, learning_rate: float) -> list[Update]:
        optimizer = make_optimizer([*self.parameter_groups(learning_rate), {"params": [self.offset], "lr": 0.0}])
        optimizer.register_step_post_hook(self._track)
        return [Update(self.loss, optimizer)]

    def loss(self, batch: Batch) -> Tensor:
        with torch.set_grad_enabled(batch.step >= self.dual_warmup):
            data_energies, log_weights = self.contrast(batch)
        level = data_energies.mean()
        dual = self.offset - level.detach()
        # If the weights leap, b leaps with them in this very step, so that no gradient can explode.
        lag = (log_mean_exp(log_weights[0]) - dual - math.log(1 + 4 / self.forgetting)).detach().clamp_min(0)
        return anchored_bound(level, log_weights[0], dual + lag)

    @torch.no_grad()
    def _track(self, *_: object) -> None:
        """The bound's slope in b is 1 less the mean weight, so this is the running mean's update."""
        assert self.offset.grad is not None
        self.offset.add_(torch.log1p(-self.forgetting * self.offset.grad))


class ConditionalFenchel(Objective):
    """b(context) is a network, which descends the bound too, plus the constant that is best for the whole batch."""

    conditional = True

    def __init__(self, problem: Problem, batches: Batches, rng: Generator) -> None:
        super().__init__(problem, batches, rng)
        assert problem.context is not None
        self.centre, self.spread = (part.T for part in robust_scale(problem.context.T))
        self.network = mlp(problem.context.shape[1], DUAL_HIDDEN, 1).to(problem.context)
        self._start_dual(Pool.draw(problem, batches.proposal, 32_768, rng, least_draws=16))

    def dual(self, context: Tensor) -> Tensor:
        """log Z(context), up to a constant."""
        return self.unit * self.network(((context - self.centre) / self.spread).clamp(-10, 10))[:, 0]

    def parameter_groups(self, learning_rate: float) -> list[dict[str, object]]:
        return [
            *super().parameter_groups(learning_rate),
            {"params": self.network.parameters(), "lr": DUAL_RATE / self.unit},
        ]

    def loss(self, batch: Batch) -> Tensor:
        assert batch.context is not None
        data_energies, log_weights = self.contrast(batch)
        dual = self.dual(batch.context)
        level = log_mean_exp((log_weights - dual.unsqueeze(-1)).flatten()).detach()
        return anchored_bound(data_energies, log_weights, dual + level).mean()

    def _start_dual(self, pool: Pool) -> None:
        """By regression on each context's own estimate."""
        context, estimates = pool.data_context, log_mean_exp(pool.log_weights()).to(self.problem.rows)
        assert context is not None
        estimates = (estimates - estimates.median()).clamp_min(-1e4)
        self.unit = max(1.0, float(estimates.abs().mean()))

        def loss(step: int) -> Tensor:
            index = indices(self.rng, len(context), 256)
            return huber_loss(self.dual(context[index]), estimates[index])

        train(
            self.network,
            [Update(loss, adam(self.network.parameters(), 0.01))],
            DUAL_STEPS,
            schedule=cosine,
            progress=False,
        )
