"""f = log(FLOOR + (1 - FLOOR) sigmoid(logit)), where the logit adds a product of q's members to boosted trees."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.special import expit

from fml.density.arrays import Floats
from fml.density.proposal.blend import Evaluation, Proposal
from fml.density.variables.variable import NEVER

if TYPE_CHECKING:
    from lightgbm import Booster

FLOOR = 0.01
"""exp(f) lies in [FLOOR, 1]: it is the chance that a draw from the proposal is accepted."""
VETO_LIMITS = (0.5, 0.02)


@dataclass(frozen=True)
class Product:
    """q averages its members, so it keeps each one's mistakes. A product keeps only what they agree on."""

    centres: Floats
    spreads: Floats
    coefficients: Floats
    intercept: float

    def standardised(self, agreement: Floats) -> Floats:
        return ((agreement - self.centres[:, None]) / self.spreads[:, None]).clip(-5, 5)

    def __call__(self, agreement: Floats) -> Floats:
        return (self.coefficients[:, None] * self.standardised(agreement)).sum(0) + self.intercept


@dataclass(frozen=True)
class Correction:
    product: Product
    trees: list[str]
    """Models in LightGBM's text format, whose outputs add up."""

    def __call__(self, proposal: Proposal, evaluation: Evaluation) -> Floats:
        logits, features = self.product(agreement(evaluation)), self.trees and tree_features(proposal, evaluation)
        for booster in self._boosters:
            logits += booster.predict(features, raw_score=True, num_threads=torch.get_num_threads())
        return log_acceptance(logits)

    @cached_property
    def _boosters(self) -> list["Booster"]:
        return [import_module("lightgbm").Booster(model_str=text) for text in self.trees]


def log_acceptance(logits: Floats) -> Floats:
    return np.log(FLOOR + (1 - FLOOR) * expit(logits))


def agreement(evaluation: Evaluation) -> Floats:
    """How much of q's density the members support, with a limit on any one's veto; and then log q itself."""
    differences, members = evaluation.members - evaluation.log_prob, len(evaluation.terms)
    groups = [np.exp(differences[:members].clip(-30, 10))]
    if len(differences) > members:
        groups.append(np.exp(differences[members:].clip(-30, 3)))
    supports = [np.log(ratios + limit).mean(0) for limit in VETO_LIMITS for ratios in groups]
    return np.stack([*supports, evaluation.log_prob])


def tree_features(proposal: Proposal, evaluation: Evaluation) -> np.ndarray:
    """(n, features): each network's state, each body's normal score, and the first member's residuals."""
    wiring, encoded = proposal.wiring, evaluation.encoded
    states = [encoded[j].states for group in wiring.state_groups for j in group]
    scores = [np.where(encoded[j].via_body > NEVER, encoded[j].centres[1], np.nan) for j in wiring.bodies]
    phases = [
        each.features[-2 * len(variable.cycles) :]
        for variable, each in zip(wiring.variables, encoded, strict=True)
        if variable.cycles
    ]
    return np.vstack([*states, *scores, *phases, evaluation.residuals], dtype=np.float32).T.copy()


def unordered_features(proposal: Proposal) -> list[int]:
    stateful = (proposal.wiring.variables[j] for group in proposal.wiring.state_groups for j in group)
    return [k for k, each in enumerate(stateful) if each.states > 2 and (each.grid is None or each.body is not None)]
