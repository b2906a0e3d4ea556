import math

import pytest
import torch
from torch.distributions import Normal, Uniform

import fml


@pytest.mark.parametrize("method", ["fml", "svgd"])
def test_a_gaussian_target(method, device):
    proposal = Normal(torch.zeros(2, device=device), 2.0)
    sampler = fml.fit_sampler(
        lambda x: ((x - 1) / 0.5).square().sum(-1) / 2, proposal, method, steps=1000, batch_size=256, random_state=0
    )
    rows = sampler.sample(10_000).cpu()
    assert rows.mean(0) == pytest.approx([1, 1], abs=0.08)
    assert rows.std(0) == pytest.approx([0.5, 0.5], abs=0.08)


def test_two_unequal_modes_get_their_masses():
    def energy(rows):
        return -torch.logaddexp(Normal(-1.0, 0.35).log_prob(rows), 1 + Normal(1.0, 0.35).log_prob(rows))

    rows = fml.fit_sampler(energy, Uniform(-3.0, 3.0), steps=1500, batch_size=256, random_state=0).sample(10_000)
    assert (rows > 0).float().mean() == pytest.approx(math.e / (1 + math.e), abs=0.03)
    assert rows.abs().max() <= 3


@pytest.mark.parametrize("method", ["fml", "svgd"])
def test_a_context_moves_the_target(method):
    def energy(rows, contexts):
        return ((rows - contexts) / 0.3).square() / 2

    contexts = torch.linspace(-1, 1, 50).unsqueeze(-1)
    sampler = fml.fit_sampler(energy, Uniform(-3.0, 3.0), method, contexts=contexts, steps=1000, random_state=0)
    rows = sampler.sample(5000, [[-0.8], [0.5]])
    assert rows.mean((1, 2)) == pytest.approx([-0.8, 0.5], abs=0.08)
    assert rows.std((1, 2)) == pytest.approx([0.3, 0.3], abs=0.08)
    with pytest.raises(ValueError, match="contexts of width 1"):
        sampler.sample(5)
