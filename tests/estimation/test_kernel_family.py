import pytest
import torch
from torch.distributions import Beta, Normal, Uniform

import fml


@pytest.mark.parametrize("centres", [30, 2000])
@pytest.mark.parametrize(
    ("truth", "proposal"),
    [
        (Normal(torch.tensor([1.0, -1.0]), 0.7), Normal(torch.zeros(2), 2.0)),
        (Beta(torch.ones(1), 2.0), Uniform(0.0, 1.0)),
    ],
    ids=["gaussian", "positive at its edge"],
)
def test_it_recovers_a_known_density_with_all_or_some_centres(truth, proposal, centres):
    fit = fml.fit_kernel_family(truth.sample((800,)), proposal, truth.sample((300,)), centres=centres, random_state=0)
    rows = truth.sample((5000,))
    assert -0.02 < (truth.log_prob(rows).sum(-1) - fit.log_prob(rows)).mean() < 0.04
