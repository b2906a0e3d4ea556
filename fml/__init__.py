"""Fenchel mini-max learning: normalised densities, checked log partition functions and samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.6.0"

# Loaded on first use, so that `import fml` and the workflow's start-up do not pay for PyTorch.
HOME_MODULES = {
    "DiversifiedGaussianMixture": "fml.mixtures.estimator",
    "EnergyFit": "fml.estimation.fitted",
    "Evidence": "fml.energy.partition",
    "FenchelDensity": "fml.density.estimator",
    "FenchelImputer": "fml.density.faces",
    "FenchelOutlierDetector": "fml.density.faces",
    "FenchelRegressor": "fml.density.faces",
    "LogPartition": "fml.energy.weights",
    "NotConvergedError": "fml.estimation.problem",
    "NotIntegrableError": "fml.energy.probes",
    "PoorProposalError": "fml.energy.weights",
    "TrainingDivergedError": "fml.training",
    "UnmetConditionError": "fml.density.questions.inference",
    "circle": "fml.domains.constraints",
    "evidence": "fml.energy.partition",
    "fit_energy": "fml.estimation.fit",
    "fit_kernel_family": "fml.estimation.kernel_family",
    "fit_mixture": "fml.mixtures.variational",
    "fit_sampler": "fml.samplers.neural",
    "load": "fml.density.estimator",
    "log_partition": "fml.energy.partition",
    "nonlinear_svgd": "fml.samplers.stein",
    "sample_energy": "fml.energy.partition",
    "sphere": "fml.domains.constraints",
    "with_stein_step": "fml.samplers.stein",
}
SUBPACKAGES = ("gan", "latent", "rl")
__all__ = [*HOME_MODULES, "gan", "latent"]  # Without `rl`, which needs its extra.

if TYPE_CHECKING:
    from fml import gan as gan
    from fml import latent as latent
    from fml import rl as rl
    from fml.density.estimator import FenchelDensity as FenchelDensity
    from fml.density.estimator import load as load
    from fml.density.faces import FenchelImputer as FenchelImputer
    from fml.density.faces import FenchelOutlierDetector as FenchelOutlierDetector
    from fml.density.faces import FenchelRegressor as FenchelRegressor
    from fml.density.questions.inference import UnmetConditionError as UnmetConditionError
    from fml.domains.constraints import circle as circle
    from fml.domains.constraints import sphere as sphere
    from fml.energy.partition import Evidence as Evidence
    from fml.energy.partition import evidence as evidence
    from fml.energy.partition import log_partition as log_partition
    from fml.energy.partition import sample_energy as sample_energy
    from fml.energy.probes import NotIntegrableError as NotIntegrableError
    from fml.energy.weights import LogPartition as LogPartition
    from fml.energy.weights import PoorProposalError as PoorProposalError
    from fml.estimation.fit import fit_energy as fit_energy
    from fml.estimation.fitted import EnergyFit as EnergyFit
    from fml.estimation.kernel_family import fit_kernel_family as fit_kernel_family
    from fml.estimation.problem import NotConvergedError as NotConvergedError
    from fml.mixtures.estimator import DiversifiedGaussianMixture as DiversifiedGaussianMixture
    from fml.mixtures.variational import fit_mixture as fit_mixture
    from fml.samplers.neural import fit_sampler as fit_sampler
    from fml.samplers.stein import nonlinear_svgd as nonlinear_svgd
    from fml.samplers.stein import with_stein_step as with_stein_step
    from fml.training import TrainingDivergedError as TrainingDivergedError


def __getattr__(name: str) -> Any:
    if name in SUBPACKAGES:
        return import_module(f"fml.{name}")
    if name not in HOME_MODULES:
        raise AttributeError(f"module 'fml' has no attribute {name!r}")
    return getattr(import_module(HOME_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
