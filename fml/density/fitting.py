"""Fitting a table: the proposal on most rows, the correction on the rest, then a last pass over all."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fml.density.autoregressive import AutoregressiveEnsemble, EnsembleTrainer, views_of
from fml.density.columns import Column
from fml.density.correction import Correction, fit_correction
from fml.density.fitted import FittedDensity
from fml.density.grids import Floats
from fml.density.marginals import normal_scores, original_units, unchanged
from fml.density.mixture import select_mixture
from fml.density.model import DensityModel
from fml.density.recipe import Recipe
from fml.density.rows import Rows
from fml.energy.weights import LogPartition
from fml.runtime import keep_freed_memory

LOG_PARTITION_MARGIN = 0.0099
MAX_POOL_CELLS = 10_000_000
MAX_STATISTIC_ROWS = 65_536
MAX_MIXTURE_ROWS = 8192
MAX_CORRECTION_CONTEXTS = 1024
MIN_CONDITIONAL_GAIN = 0.03  # A conditional correction slows scoring, so it has to earn its place.


def fit_density(
    rows: Rows,
    columns: list[Column],
    given: int,
    *,
    effort: float,
    correct: bool,
    device: torch.device,
    rng: np.random.Generator,
    progress: bool,
) -> FittedDensity:
    keep_freed_memory()
    # The correction has its own stream, so that switching it off leaves the proposal as it was.
    torch_rng, correction_rng = (torch.Generator().manual_seed(int(s)) for s in rng.integers(2**62, size=2))
    rows = rows.with_chance_ties(columns)
    recipe = Recipe.for_table(rows.effective_count, len(columns), effort)
    training, held_out = rows.split(recipe.held_out_share, rng)

    def draw(part: Rows, count: int) -> Tensor:
        return part.draw(count, columns, given, rng).to(device)

    def pool(part: Rows, steps: int) -> Tensor:
        """Several differently dequantised and shuffled passes over the rows."""
        wanted = min(steps * recipe.batch_size, MAX_POOL_CELLS // len(columns))
        size = _size(part, wanted)
        return torch.cat([draw(part, size) for _ in range(min(8, math.ceil(wanted / size)))], 1)

    seen, coordinates = training.effective_count, pool(training, recipe.steps)
    unseen = draw(held_out, _size(held_out, 16_384))
    marginals = normal_scores(coordinates[:, : _size(training, MAX_STATISTIC_ROWS)], min(seen, MAX_STATISTIC_ROWS))
    few = coordinates[:, : _size(training, MAX_MIXTURE_ROWS)].contiguous()
    mixture_views = [unchanged(few), original_units(few, columns)]
    mixture = select_mixture(mixture_views, few, unseen, given, min(seen, MAX_MIXTURE_ROWS), torch_rng)
    views = views_of(coordinates, marginals)
    ensemble = AutoregressiveEnsemble.initial(views[..., :MAX_STATISTIC_ROWS], given, recipe, torch_rng)
    trainer = EnsembleTrainer(ensemble, recipe, torch_rng)
    trainer.run(views, seen, recipe.steps, recipe.learning_rate, progress)
    del views, coordinates

    model = DensityModel(marginals, ensemble, mixture, few.new_zeros(recipe.members + 1, 1))
    model.log_shares = _log_shares(model.member_log_probs(unseen))
    if correct:
        model.correction = _correction(model, unseen, held_out.effective_count, correction_rng)
    calibration = _calibration(columns, model, held_out, rng, correction_rng)

    steps, seen = math.ceil(recipe.refit_steps * recipe.steps), rows.effective_count
    coordinates = pool(rows, steps)
    trainer.run(views_of(coordinates, marginals), seen, steps, recipe.refit_rate * recipe.learning_rate, progress)
    few = coordinates[:, : _size(rows, MAX_MIXTURE_ROWS)].contiguous()
    mixture.refine(few, min(seen, MAX_MIXTURE_ROWS))
    model.requires_grad_(False)
    return FittedDensity(columns, model, _log_partition(model, LOG_PARTITION_MARGIN, correction_rng), calibration)


def _size(rows: Rows, limit: int) -> int:
    """How many draws represent the rows: each once, unless their weights differ."""
    even = np.ptp(rows.weights / rows.observations) <= 1e-9 * rows.weights.max()
    return min(limit, int(rows.observations.sum()) * (1 if even else 2))


def _log_shares(members: Tensor) -> Tensor:
    """Split q between the networks and the mixture by held-out likelihood. Neither is ever dropped."""
    count = len(members) - 1
    networks = members[:-1].logsumexp(0) - math.log(count)
    shares = torch.tensor([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97]).to(members).unsqueeze(-1)
    share = shares[torch.logaddexp(networks + (-shares).log1p(), members[-1] + shares.log()).sum(1).argmax()]
    return torch.cat([((1 - share) / count).expand(count), share]).log().unsqueeze(-1)


def _correction(model: DensityModel, unseen: Tensor, observations: float, rng: torch.Generator) -> Correction | None:
    if model.given:
        unseen = unseen[:, :MAX_CORRECTION_CONTEXTS]
        observations = min(observations, MAX_CORRECTION_CONTEXTS)
        context, draws = unseen[: model.given], 32
    else:
        context, draws = model.empty_context(1), int(np.clip(8 * observations, 2048, 32_768))
    features = model.features(model.draw(context.repeat_interleave(draws, 1), rng))[1]
    correction, gain = fit_correction(model.features(unseen)[1], features.unflatten(1, (-1, draws)), observations)
    return None if model.given and gain < MIN_CONDITIONAL_GAIN + 3 / observations else correction


def _log_partition(model: DensityModel, margin: float, rng: torch.Generator) -> LogPartition | None:
    return None if model.given else model.log_partition(margin, rng)


def _calibration(
    columns: Sequence[Column],
    model: DensityModel,
    held_out: Rows,
    rng: np.random.Generator,
    torch_rng: torch.Generator,
) -> Floats:
    """Held-out scores, taken before the last pass lets the model see those rows."""
    limit = MAX_CORRECTION_CONTEXTS if model.given and model.correction is not None else 16_384
    rows = held_out.values[held_out.resample(min(limit, int(held_out.observations.sum())), rng)]
    interim = FittedDensity(list(columns), model, _log_partition(model, 0.08, torch_rng), np.empty(0))
    return np.sort(interim.log_prob(rows))
