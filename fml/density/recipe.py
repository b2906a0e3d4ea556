"""The sizes and rates of a fit, as a function of the table's shape and the one `effort` knob."""

from dataclasses import dataclass

MAX_STEPS = 6000
MAX_HELD_OUT_ROWS = 10_000


def held_out_share(observations: float) -> float:
    return min(0.15, MAX_HELD_OUT_ROWS / observations)


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    components: int
    """Logistics per view."""
    learning_rate: float
    acceptance: float
    """The share of draws that the correction should keep. Each one that it refuses slows samples and log Z."""
    members: int = 4
    hidden: int = 24
    weight_decay: float = 0.1
    information_cost: float = 4.0
    """Nats of total likelihood that a network pays for each nat that it reads from one input."""
    log_noise: float = -1.5
    refit_steps: float = 0.3
    refit_rate: float = 0.4
    """The last pass, with the held-out rows returned: its steps and rate as shares of the first's."""
    trees: int = 400
    tree_rate: float = 0.15
    leaves: int = 31
    leaf_hessian: float = 3.0
    leaf_ridge: float = 5.0
    bins: int = 255
    feature_fraction: float = 0.5
    tree_cost: float = 5e-5
    """Nats a row that each tree must add."""
    draws_per_row: float = 6.0
    min_draws: int = 20_000

    @classmethod
    def for_table(cls, observations: float, networks: int, effort: float) -> "Recipe":
        large = observations > 8000
        # A step's cost grows with the square of a table's width, so a wide one gets fewer.
        most = MAX_STEPS * min(1.0, 16 / max(networks, 1))
        steps = min((140 if large else 165) * (observations / 1000) ** 0.7, most)
        return cls(
            steps=max(10, round(effort * max(steps, 60))),
            batch_size=256 if large else 128,
            components=4 if large else 3,
            acceptance=min(0.3 * max(1, networks / 16) ** 0.5, 0.7),
            learning_rate=0.02 if large else 0.03,
        )
