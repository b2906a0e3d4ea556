import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import optimize, stats
from torch import nn
from torch.distributions import Normal, Uniform

import fml
from fml.energy.fit import METHODS


class Gaussian(nn.Module):
    def __init__(self, columns=2):
        super().__init__()
        self.mean, self.log_scale = nn.Parameter(torch.zeros(columns)), nn.Parameter(torch.zeros(columns))

    def forward(self, rows):
        return ((rows - self.mean) / self.log_scale.exp()).square().sum(-1) / 2


WIDE = Normal(torch.zeros(2), 2.5)


@pytest.fixture
def data():
    return torch.tensor([1.0, -0.5]) + torch.tensor([0.6, 1.4]) * torch.randn(3000, 2)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_a_gaussian_and_its_normaliser(method, data, device):
    energy = Gaussian()
    fit = fml.fit_energy(energy, data, WIDE, method, steps=600, proposal_samples=512, random_state=0, device=device)
    mean, scale = energy.mean.detach().cpu(), energy.log_scale.detach().exp().cpu()
    assert mean == pytest.approx(data.mean(0), abs=0.06)
    assert scale == pytest.approx(data.std(0), rel=0.05)
    log_z = math.log(2 * math.pi * scale.prod())
    assert fit.log_partition.value == pytest.approx(log_z, abs=0.03)
    assert fit.log_prob(data[:50]).cpu() == pytest.approx(Normal(mean, scale).log_prob(data[:50]).sum(-1), abs=0.03)
    if method in ("fml", "nce"):
        assert fit.learned_log_partition == pytest.approx(log_z, abs=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_reproducible_and_leaves_global_state_alone(method, data):
    before = torch.get_rng_state()
    fits = [fml.fit_energy(Gaussian(), data, WIDE, method, steps=5, random_state=seed) for seed in (1, 1, 2)]
    assert fits[0].history.losses == fits[1].history.losses != fits[2].history.losses
    assert fits[0].log_partition == fits[1].log_partition
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_respects_a_support_that_cuts_the_density_off(method):
    rows = stats.truncnorm.rvs(-0.5, 2.5, loc=0.5, size=4000, random_state=0)
    mean, scale = optimize.fmin(
        lambda p: -stats.truncnorm.logpdf(rows, -p[0] / p[1], (3 - p[0]) / p[1], *p).sum(),
        [0.5, 1],
        disp=False,
    )
    energy = Gaussian(1)
    fit = fml.fit_energy(energy, rows, Uniform(0.0, 3.0), method, steps=700, learning_rate=0.02, random_state=0)
    assert (energy.mean.item(), energy.log_scale.exp().item()) == pytest.approx((mean, scale), abs=0.15)
    assert fit.log_prob([-0.1, 3.1]).tolist() == [-math.inf, -math.inf]


def test_a_network_with_default_settings_learns_a_normalised_density():
    rows = torch.cat([torch.randn(1500, 1) * 0.4 - 1.5, torch.randn(1500, 1) * 0.6 + 1])
    network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))
    fit = fml.fit_energy(network, pd.DataFrame(rows.numpy()), Uniform(-4.0, 4.0), random_state=0)
    grid = np.linspace(-3.99, 3.99, 800)
    density = fit.log_prob(grid).exp().numpy()
    truth = (stats.norm.pdf(grid, -1.5, 0.4) + stats.norm.pdf(grid, 1, 0.6)) / 2
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(abs(density - truth), grid) < 0.1


def test_double_precision_and_later_training_do_not_disturb_a_fit(data):
    energy = Gaussian().double()
    fit = fml.fit_energy(energy, data.numpy(), WIDE, steps=20, random_state=0)
    before = fit.log_prob(data)
    fml.fit_energy(energy, data + 1, WIDE, steps=20)
    assert before.dtype == torch.float64
    assert torch.equal(fit.log_prob(data), before)


@pytest.mark.parametrize("method", ["fml", "cd", "dde"])
def test_a_checkpoint_resumes_exactly_and_only_for_the_same_data(method, data, tmp_path):
    def fit(rows, **options):
        energy = Gaussian()
        fml.fit_energy(energy, rows, WIDE, method, steps=110, random_state=0, **options)
        return energy.mean.tolist()

    with pytest.raises(ZeroDivisionError):
        fit(data, checkpoint=tmp_path / "state", on_step=lambda step: 1 / (step - 105))
    assert fit(data, checkpoint=tmp_path / "state") == pytest.approx(fit(data), abs=1e-5)
    with pytest.raises(ValueError, match="other settings or data"):
        fit(data + 1, checkpoint=tmp_path / "state")


def test_validation_rows_stop_a_network_from_memorising():
    rows, held_out = torch.randn(20, 2), torch.randn(500, 2)
    network = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
    box = Uniform(-5 * torch.ones(2), 5.0)
    fit = fml.fit_energy(network, rows, box, validation=held_out, patience=2, random_state=0)
    assert len(fit.history.losses) < 2000
    assert -fit.log_prob(held_out).mean() == pytest.approx(min(fit.history.validation.values()), abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "fenchel"}, "Choose from: fml, mc"),
        ({"data": torch.ones(5, 3)}, r"shaped \(rows, 2\)"),
        ({"data": torch.tensor([[0, 0], [0, math.nan]])}, "first in row 1"),
        ({"data": torch.full((5, 2), 100.0)}, "never come near"),
        ({"proposal": Uniform(torch.zeros(2), 1.0)}, "outside the proposal's support"),
        ({"proposal": "normal"}, "torch Distribution"),
        ({"energy": nn.Linear(2, 2)}, "one value per row"),
        ({"energy": lambda rows: rows.sum(-1)}, "nn.Module"),
        ({"steps": 0}, "steps must be"),
        ({"patience": 3}, "needs validation"),
        ({"langevin_steps": 3}, "langevin_steps"),
    ],
)
def test_bad_input_is_named(change, message, data):
    with pytest.raises((ValueError, TypeError), match=message):
        fml.fit_energy(**{"energy": Gaussian(), "data": data, "proposal": WIDE, "steps": 2} | change)


def test_samples_of_a_fit_follow_its_density(data):
    fit = fml.fit_energy(Gaussian(), data, WIDE, steps=200, random_state=0)
    standard = (fit.sample(5000, random_state=0) - fit.energy.mean) / fit.energy.log_scale.exp()
    assert len(standard.unique(dim=0)) > 4950
    assert stats.kstest(standard.flatten(), "norm").pvalue > 0.001
