"""Normalised density estimators that more than one family, and the benchmarks, compare against."""

import math
import warnings
from collections.abc import Callable
from functools import partial

import torch
import zuko
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor

from fml.data.uci import Floats, Split
from fml.study.flow_schedule import BATCH_SIZE, MAX_GRADIENT_NORM, PATIENCE_EPOCHS, RATES
from fml.training import Update, train

MIXTURE_SIZES = (1, 2, 4, 8, 16, 32, 50)


def fit_validated_mixture(split: Split, seed: int) -> GaussianMixture:
    rows, validation = split.for_validation()
    mixture = partial(GaussianMixture, reg_covar=1e-5, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        scores = {size: mixture(size).fit(rows).score(validation) for size in MIXTURE_SIZES if size <= len(rows)}
        return mixture(max(scores, key=scores.__getitem__)).fit(split.train)


def fit_flow(
    kind: Callable[..., zuko.flows.Flow], split: Split, max_epochs: int, device: torch.device
) -> zuko.flows.Flow:
    """A zuko flow of four transforms, each with two hidden layers of 64."""
    rows, validation = (torch.tensor(part, dtype=torch.float32, device=device) for part in split.for_validation())
    flow = kind(rows.shape[1], transforms=4, hidden_features=(64, 64)).to(device)
    optimizer = torch.optim.Adam(flow.parameters(), fused=True)
    epoch = math.ceil(len(rows) / BATCH_SIZE)
    batches: list[Tensor] = []

    def next_batch(step: int) -> Tensor:
        if step % epoch == 0:
            batches[:] = rows[torch.randperm(len(rows), device=device)].split(BATCH_SIZE)
        return batches[step % epoch]

    for rate in RATES:
        optimizer.param_groups[0]["lr"] = rate
        train(
            flow,
            [Update(lambda batch: -flow().log_prob(batch).mean(), optimizer, MAX_GRADIENT_NORM)],
            max_epochs * epoch,
            next_batch=next_batch,
            validate=lambda: -float(flow().log_prob(validation).mean()),
            check_every=epoch,
            patience=PATIENCE_EPOCHS,
            progress=False,
        )
    return flow.requires_grad_(False)


def flow_log_prob(flow: zuko.flows.Flow, rows: Floats) -> Floats:
    tensor = torch.tensor(rows).to(next(flow.parameters()))
    return torch.cat([flow().log_prob(part) for part in tensor.split(4096)]).double().cpu().numpy()
