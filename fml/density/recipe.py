"""Every size and rate of a fit, as a function of the table's shape and the one `effort` knob."""

from dataclasses import dataclass, replace

TUNE = {}


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    hidden: int
    layers: int
    components: int
    members: int
    held_out_share: float
    learning_rate: float = 0.02
    weight_decay: float = 0.1
    information_cost: float = 7.0
    """Nats of total likelihood that a network pays for each nat it reads from one input."""
    refit_steps: float = 0.3
    refit_rate: float = 0.5
    """The last pass, with the held-out rows returned: its steps and rate as shares of the first's."""
    ridge: float = 1.0
    cost: float = 0.01

    @classmethod
    def for_table(cls, observations: float, columns: int, effort: float) -> "Recipe":
        thousands = observations / 1000
        r = cls(
            steps=max(20, round(effort * min(200 * thousands**0.7, 6000) * TUNE.get("S", 1))),
            batch_size=128,
            hidden=32,
            layers=1,
            components=3,
            members=4,
            held_out_share=min(0.15, 10_000 / observations),
        )
        return replace(r, **{k: v for k, v in TUNE.items() if k != "S"})
