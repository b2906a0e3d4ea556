"""The sizes and rates of a fit, as a function of the table's shape and the one `effort` knob."""

from dataclasses import dataclass, replace

MAX_STEPS = 6000
MAX_HELD_OUT_ROWS = 10_000
USUAL_WIDTH = 16


def held_out_share(observations: float) -> float:
    return min(0.15, MAX_HELD_OUT_ROWS / observations)


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    components: int
    """Logistics per view."""
    learning_rate: float
    weight_decay: float
    hidden: int
    acceptance: float
    """The share of draws that the correction should keep. Each one that it refuses slows samples and log Z."""
    members: int = 4
    information_cost: float = 4.0
    """Nats of total likelihood that a network pays for each nat that it reads from one input."""
    log_noise: float = -1.5
    feature_log_noise: float = -0.3
    """Where the noise starts on numbers, and on states, most of which say little."""
    state_decay: float = 15.0
    """How many times faster a head of more than two states decays. It has many outputs, and would copy rows."""
    refit_steps: float = 0.3
    refit_rate: float = 0.4
    """The last pass, with the held-out rows returned: its steps and rate as shares of the first's."""
    corrects: bool = True
    trees: int = 400
    draws_per_row: float = 8.0
    min_draws: int = 15_000

    @classmethod
    def for_table(cls, observations: float, networks: int, inputs: int, conditional: bool, effort: float) -> "Recipe":
        large, width = observations > 8000, max(1.0, networks / USUAL_WIDTH)
        is_cheap = large and networks * inputs < 200
        # A step's cost grows with the square of a table's width, so a wide one gets fewer.
        steps = max(
            min((220 if is_cheap else 145 if large else 165) * (observations / 1000) ** 0.7, MAX_STEPS / width), 60
        )
        recipe = cls(
            steps=max(10, round(effort * steps)),
            batch_size=256 if large else 128,
            components=4 if large else 3,
            learning_rate=0.02 if large else 0.03,
            weight_decay=min(0.15, 50 / steps),
            hidden=40 if is_cheap else 24,
            acceptance=min(0.42 * width**0.3, 0.7),
        )
        if not conditional or networks > 2:
            return recipe
        # A regression's few networks can be many times larger. That gains more than a correction would, and needs no
        # normaliser for each context.
        steps = max(10, round(effort * min(6 * steps, max(steps, 1200))))
        return replace(
            recipe,
            steps=steps,
            members=24 // max(networks, 1),
            hidden=48,
            weight_decay=min(0.1, 100 / steps),
            corrects=False,
        )
