import pytest
import torch
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

import fml


def target(means, weights, scale=1.0):
    return MixtureSameFamily(Categorical(weights), Independent(Normal(means, scale), 1))


def found(mixture, modes):
    return int((torch.cdist(modes, mixture.component_distribution.mean).amin(1) < 1).sum())


def test_appendix_c_has_its_modes_found_only_with_the_stein_step():
    modes, start = 8 * torch.rand(10, 10) - 4, 2 + torch.rand(20, 10)
    truth = target(modes, torch.ones(10))
    assert found(fml.fit_mixture(lambda x: -truth.log_prob(x), start, 3.0, random_state=0), modes) == 10
    assert found(fml.fit_mixture(lambda x: -truth.log_prob(x), start, 3.0, alpha=0, random_state=0), modes) < 10


@pytest.mark.parametrize("unit", [1.0, 1e4])
def test_unequal_modes_get_their_weights_and_give_log_z(unit, device):
    modes = unit * torch.tensor([[-6.0, 0.0], [5.0, 2.0]], device=device)
    truth = target(modes, torch.tensor([0.2, 0.8], device=device), unit)

    def energy(rows):
        return -truth.log_prob(rows) - 3

    mixture = fml.fit_mixture(energy, unit * torch.randn(6, 2, device=device), 5 * unit, steps=800, random_state=0)
    assert (mixture.sample((20_000,))[:, 0] > 0).float().mean().item() == pytest.approx(0.8, abs=0.02)
    assert fml.log_partition(energy, mixture, "importance").value == pytest.approx(3, abs=0.01)


def test_one_component_is_ordinary_variational_inference():
    mixture = fml.fit_mixture(lambda x: ((x - 2) / 0.1).square().sum(1) / 2, [[0, 0]], 1.0, steps=800)
    assert mixture.mean == pytest.approx([2, 2], abs=0.01)
    assert mixture.stddev == pytest.approx([0.1, 0.1], abs=0.01)


@pytest.mark.parametrize(
    ("energy", "means", "scale", "message"),
    [
        (lambda x: x.sum(1), [0.0, 1.0], 1.0, r"\(components, columns\)"),
        (lambda x: x.sum(1), [[0.0]], 0.0, "positive"),
        (lambda x: x.sum(), [[0.0]], 1.0, "one value per row"),
        (lambda x: x.sqrt().sum(1), [[0.0]], 1.0, "not finite"),
    ],
)
def test_bad_input_is_named(energy, means, scale, message):
    with pytest.raises(ValueError, match=message):
        fml.fit_mixture(energy, means, scale)
