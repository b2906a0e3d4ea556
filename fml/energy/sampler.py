"""Rows from an energy, given a proposal that covers it."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.annealing import Annealer
from fml.energy.kernels import Kernel
from fml.energy.target import Target
from fml.energy.weights import resample
from fml.proposals.base import Proposal, chunks
from fml.randomness import make_generator
from fml.runtime import counting_draws, require_counts

SAMPLE_BLOCK, MAX_DRAWS_PER_SAMPLE, MAX_REPEATED = 8192, 32, 0.002


@dataclass(frozen=True)
class Sampler:
    """Resampling from so many weighted draws that hardly any is used twice; failing that, sequential Monte Carlo."""

    target: Target
    proposal: Proposal
    kernel: Kernel

    def draw(self, count: int, random_state: int | None) -> Tensor:
        require_counts(count=count)
        with torch.no_grad(), counting_draws(True) as bar:
            return self.sample(count, make_generator(random_state, self.target.domain.device), bar)

    def sample(self, count: int, rng: Generator, bar: tqdm) -> Tensor:
        blocks = [self._block(part.stop - part.start, rng, bar) for part in chunks(count, SAMPLE_BLOCK)]
        return self.target.domain.to_rows(torch.cat(blocks))[0]

    def _block(self, count: int, rng: Generator, bar: tqdm) -> Tensor:
        points, log_weights = self._weighed(max(2 * count, 4096), rng, bar)
        # A few rows deserve as rich a pool as several hundred.
        marks = max(count, 500)
        while len(points) < MAX_DRAWS_PER_SAMPLE * max(count, 2048):
            if (marks * log_weights.softmax(0) - 1).clamp_min(0).sum() < MAX_REPEATED * marks:
                return points[resample(log_weights, count, rng)]
            more = self._weighed(len(points) // 2, rng, bar)
            points, log_weights = torch.cat([points, more[0]]), torch.cat([log_weights, more[1]])
        population, _ = Annealer(self.target, self.kernel, rng, bar).explore(self.proposal, max(count, 2048))
        return population.points[:count]

    def _weighed(self, count: int, rng: Generator, bar: tqdm) -> tuple[Tensor, Tensor]:
        bar.update(count)
        return self.target.weigh(self.proposal, count, rng)
