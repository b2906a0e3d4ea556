"""The toy family: two-dimensional targets, where quadrature knows the truth."""

TOY_TARGETS = ("banana", "kidney", "rings", "river", "wave")
ENERGY_METHODS = ("fml", "mc", "sm", "ssm", "nce", "cd", "dde")
PROPOSAL_WIDTHS = {"proposal-x1.1": 1.1, "proposal-x1.5": 1.5, "proposal-x3": 3.0}
"""Gaussian data sets, by the standard deviation of the proposal over that of the data."""

OFFERED = {
    "toy": (TOY_TARGETS, (*ENERGY_METHODS, "kef", "kde", "flow", "exact-mle")),
    "toy-parameters": (TOY_TARGETS, (*ENERGY_METHODS, "exact-mle")),
    "toy-bias": (TOY_TARGETS, ("fml", "mc", "nce")),
    "toy-convergence": (TOY_TARGETS, ("fml", "fml-constant")),
    "toy-consistency": (TOY_TARGETS, (*ENERGY_METHODS, "exact-mle")),
    "toy-samplers": (TOY_TARGETS, ("fml", "amortised-svgd", "svgd", "exact")),
    "toy-dimension": (tuple(PROPOSAL_WIDTHS), ENERGY_METHODS),
    "toy-cost": (("gaussian",), (*ENERGY_METHODS, "kef", "kde", "flow")),
}
"""The data sets and methods of each experiment."""
