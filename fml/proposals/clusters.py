"""Where the components of a mixture start."""

import torch
from torch import Generator, Tensor


def seed_clusters(rows: Tensor, size: int, rng: Generator) -> Tensor:
    """One-hot assignments, (size, n), of (n, columns) rows to centres chosen by greedy k-means++."""
    distances = [(rows - rows[0]).square().sum(1)]
    nearest = distances[0]
    for _ in range(1, size):
        candidates = torch.cdist(rows[torch.multinomial(nearest + 1e-12, 4, True, generator=rng)], rows).square()
        distances.append(candidates[candidates.minimum(nearest).sum(1).argmin()])
        nearest = nearest.minimum(distances[-1])
    return (torch.stack(distances) == nearest).to(rows)
