"""Default `fit_energy` beside pseudo-likelihood, score matching and persistent contrastive divergence (PCD).

    python benchmarks/energy_peers.py [KIND ...]

The error is the root mean square distance from the true parameters, over three samples of 2,000 rows. Times are CPU
seconds on one core. Pseudo-likelihood and score matching are solved to convergence. PCD has 256 chains that start at
the data, and Adam on a cosine schedule. Its chains move by this library's kernels, which see only the energy, as we do;
on the Ising grid they also move by a checkerboard sampler written for that model. Its steps double until its error is
within 5% of ours. Its rate for each length, and score matching's edge, are the best on a fourth sample, free of charge.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import pandas as pd
import torch
from torch import Tensor
from torch.func import jacfwd, vmap
from torch.nn.functional import pad

import fml
from fml.data.exact_models import ExactModel, Instance, NonNegativeGaussian, instance
from fml.domains.domain import Domain
from fml.energy.kernels import Tuning, default_kernel
from fml.energy.target import Target
from fml.training import Update, adam, cosine, train

MODELS = {"ising": 8, "potts": 6, "non-negative": 20, "von-mises": 10, "bingham": 10}
ROWS, SEEDS, TUNING_SEED = 2000, (0, 1, 2), 99
CHAINS, STEPS, RATES, EDGES = 256, (25, 50, 100, 200, 400, 800, 1600), (0.02, 0.06, 0.2, 0.6), (0.25, 0.5, 1, 2)

Method = Callable[[ExactModel, Tensor], object]
"""Leaves its estimate in `model.theta`."""


def by_fml(model: ExactModel, rows: Tensor) -> None:
    fml.fit_energy(model, rows, domain=model.domain, random_state=0, progress=False)


def by_pseudo_likelihood(model: ExactModel, rows: Tensor) -> None:
    own, changes = model.statistics(rows), []
    for site in range(rows.shape[1]):
        for shift in range(1, model.levels):
            other = rows.clone()
            other[:, site] = (rows[:, site] + shift) % model.levels
            changes.append((model.statistics(other) - own).to_sparse())
    design, optimizer = torch.cat(changes).coalesce(), torch.optim.LBFGS([model.theta], max_iter=200)

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = torch.sparse.mm(design, model.theta[:, None]).view(rows.shape[1], -1, len(rows))
        value = pad(logits, (0, 0, 1, 0)).logsumexp(1).sum() / len(rows)
        value.backward()
        return value

    optimizer.step(loss)


def by_score_matching(model: ExactModel, rows: Tensor, edge: float = 1.0) -> None:
    """In closed form. A weight falls to zero at x = 0, and on the sphere the statistics ignore the radius."""

    def statistics(row: Tensor) -> Tensor:
        return model.statistics((row / row.norm() if model.domain is fml.sphere else row)[None])[0]

    rows, bounded = rows.double(), isinstance(model, NonNegativeGaussian)
    weights = rows.clamp_max(edge) if bounded else torch.ones_like(rows)
    slopes = vmap(jacfwd(statistics))(rows)
    curvatures = vmap(jacfwd(jacfwd(statistics)), chunk_size=200)(rows).diagonal(dim1=2, dim2=3)
    linear = (curvatures * weights[:, None] + slopes * (bounded & (rows < edge))[:, None]).sum((0, 2))
    model.theta.data = -torch.linalg.solve(torch.einsum("npd,nd,nqd->pq", slopes, weights, slopes), linear).float()


def by_pcd(model: ExactModel, rows: Tensor, steps: int, rate: float, checkerboard: bool) -> None:
    if isinstance(model, NonNegativeGaussian):  # At zero it cannot be normalised, and chains would run away.
        model.theta.data[1 : 2 * model.columns : 2] = 1
    domain, rng = Domain.of(model.domain, rows.shape[1], rows), torch.Generator().manual_seed(0)
    target, points, mean = Target(model, domain), domain.to_points(rows[:CHAINS]), model.statistics(rows).mean(0)
    kernel, tuning = default_kernel(target, points), Tuning.of(domain, domain.to_points(rows), torch.tensor(0.3))

    @torch.no_grad()
    def next_batch(step: int) -> Tensor:
        nonlocal points, tuning
        if checkerboard:
            points = checkerboard_sweep(model, points.float())
        else:
            points, step_size = kernel(target.potential, points, tuning, rng)
            tuning = tuning._replace(step_size=step_size)
        return model.statistics(domain.to_rows(points)[0]).mean(0)

    update = Update(lambda drawn: (drawn - mean) @ model.theta, adam([model.theta], rate))
    train(model, [update], steps, next_batch=next_batch, schedule=cosine, progress=False)


def checkerboard_sweep(model: ExactModel, rows: Tensor) -> Tensor:
    edges, sites = model.edges.shape[1], torch.arange(rows.shape[1])
    couplings = torch.zeros(len(sites), len(sites)).index_put(tuple(model.edges), model.theta[:edges])
    for colour in (0, 1):
        fields = (2 * rows - 1) @ (couplings + couplings.T) + model.theta[edges:]
        drawn = (torch.rand_like(rows) < (2 * fields).sigmoid()).float()
        rows = torch.where((sites // model.side + sites % model.side) % 2 == colour, drawn, rows)
    return rows


def score(truth: Instance, samples: list[Tensor], method: Method) -> dict[str, float]:
    squares, start = 0.0, time.process_time()
    for rows in samples:
        truth.model.theta.data.zero_()
        torch.manual_seed(0)
        method(truth.model, rows)
        squares += float((truth.model.theta.detach() - truth.theta).square().mean())
    return {"error": (squares / len(samples)) ** 0.5, "seconds": (time.process_time() - start) / len(samples)}


def compare(kind: str) -> dict[str, dict[str, float]]:
    truth = instance(kind, MODELS[kind])
    samples, tuning = [truth.sample(ROWS, seed) for seed in SEEDS], [truth.sample(ROWS, TUNING_SEED)]

    def tuned(candidates: list[Method]) -> dict[str, float]:
        return score(truth, samples, min(candidates, key=lambda method: score(truth, tuning, method)["error"]))

    results = {"fml": score(truth, samples, by_fml)}
    if truth.model.domain.is_discrete:
        results["pseudo-likelihood"] = score(truth, samples, by_pseudo_likelihood)
    else:
        results["score matching"] = tuned([partial(by_score_matching, edge=edge) for edge in EDGES])
    for name, checkerboard in {"pcd": False, **({"pcd, checkerboard": True} if kind == "ising" else {})}.items():
        for steps in STEPS:
            candidates = [partial(by_pcd, steps=steps, rate=rate, checkerboard=checkerboard) for rate in RATES]
            results[name] = tuned(candidates) | {"steps": steps}
            if results[name]["error"] < 1.05 * results["fml"]["error"]:
                break
    return results


if __name__ == "__main__":
    torch.set_num_threads(1)
    warm_up = instance("ising", 2)  # Keeps late imports off the clock.
    by_fml(warm_up.model, warm_up.sample(100, 0))
    for kind in sys.argv[1:] or MODELS:
        print(kind, pd.DataFrame(compare(kind)).T.round(4).to_string(), sep="\n", flush=True)
