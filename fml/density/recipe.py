"""The sizes and rates of a fit, as a function of the table's shape and the one `effort` knob."""

from dataclasses import dataclass

MAX_STEPS = 6000
MAX_HELD_OUT_ROWS = 10_000


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    components: int
    """Logistics per view."""
    learning_rate: float
    held_out_share: float
    members: int = 4
    hidden: int = 24
    weight_decay: float = 0.01
    information_cost: float = 4.0
    """Nats of total likelihood that a network pays for each nat that it reads from one input."""
    refit_steps: float = 0.3
    refit_rate: float = 0.4
    """The last pass, with the held-out rows returned: its steps and rate as shares of the first's."""

    @classmethod
    def for_table(cls, observations: float, columns: int, effort: float) -> "Recipe":
        large = observations > 8000
        # A step's cost grows with the square of a table's width, so a wide one gets fewer.
        most = MAX_STEPS * min(1.0, 16 / columns)
        steps = min((140 if large else 165) * (observations / 1000) ** 0.7, most)
        return cls(
            steps=max(10, round(effort * max(steps, 60))),
            batch_size=256 if large else 128,
            components=4 if large else 3,
            learning_rate=0.02 if large else 0.03,
            held_out_share=min(0.15, MAX_HELD_OUT_ROWS / observations),
        )
