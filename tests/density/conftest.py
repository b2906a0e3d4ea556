import numpy as np
import pytest

from fml import FenchelDensity


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def fit():
    return lambda table, sample_weight=None, **options: FenchelDensity(random_state=0, **options).fit(
        table, sample_weight=sample_weight
    )
