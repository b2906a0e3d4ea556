"""A fit's estimates as a table of text."""

from itertools import product

from torch import Tensor

from fml.energy.weights import NORMAL_95

MAX_NAMED = 12


def entry_names(parameters: dict[str, Tensor]) -> list[str]:
    """Such as "scale" or "coupling[2, 3]", in the order of the flattened parameters."""
    return [
        f"{name}{list(index)}" if index else name
        for name, value in parameters.items()
        for index in product(*map(range, value.shape))
    ]


def table(names: list[str], estimates: Tensor, errors: Tensor, monte_carlo: Tensor) -> list[str]:
    width = max(map(len, ["parameter", *names]))
    headings = ("estimate", "std error", "of which MC", "2.5%", "97.5%")
    lines = [f"{'parameter':<{width}}" + "".join(f"{heading:>13}" for heading in headings)]
    for name, value, error, part in zip(names, estimates.tolist(), errors.tolist(), monte_carlo.tolist(), strict=True):
        rest = f"{error:13.3g}{part:13.2g}{value - NORMAL_95 * error:13.5g}{value + NORMAL_95 * error:13.5g}"
        lines.append(f"{name:<{width}}{value:13.5g}" + (rest if error < float("inf") else "    not identified"))
    return lines


def unidentified_note(names: list[str]) -> list[str]:
    if not names:
        return []
    more = f", and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return [
        "",
        f"The data do not identify: {', '.join(names[:MAX_NAMED])}{more}.",
        "Other values of these fit as well, or the best is infinite. `standard_error_of` serves their combinations.",
    ]
