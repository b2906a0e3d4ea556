"""The Stein family: nonlinear SVGD, each time beside the same code with its Stein step off."""

from fml.data.registry import BUNDLED_TABLES, UCI_TABLES
from fml.study.engine.experiments import Experiment, Method


def _on_and_off(function: str, gpu: bool = True) -> dict[str, Method]:
    return {
        "nsvgd": Method("with the Stein step", function, gpu=gpu),
        "plain": Method("the same code with ordinary gradients", function, {"alpha": 0}, gpu),
    }


MIXTURES = _on_and_off("stein-fit.ipynb:diversified_mixture", gpu=False) | {
    "em": Method("scikit-learn's EM from the same means, run to a tight tolerance", ".stein.fitting:em", gpu=False),
    "em-kmeans": Method("EM from scikit-learn's own start", ".stein.fitting:em", {"own_start": True}, gpu=False),
}
DEPICT = ".stein.clustering:depict"
CLUSTERINGS = _on_and_off(DEPICT) | {
    "nsvgd-paper": Method("`nsvgd` with appendix B's Q as written, which does not sharpen", DEPICT, {"power": 1}),
    "nsvgd-graph": Method("`nsvgd` from `graph-cut`", DEPICT, {"start": "graph-cut"}),
    "plain-graph": Method("`plain` from `graph-cut`", DEPICT, {"start": "graph-cut", "alpha": 0}),
    "kmeans": Method("k-means on the auto-encoder's codes, which is the authors' start", ".stein.clustering:kmeans"),
    "graph-cut": Method("a balanced cut of the nearest-neighbour graph", ".stein.clustering:graph_cut"),
}
VARIATIONAL = "stein-vi.ipynb:variational_mixture"
INFERENCES = _on_and_off(VARIATIONAL, gpu=False) | {
    "nsvgd-paper": Method(
        "with the scales among the particles, as written", VARIATIONAL, {"repel_scales": True, "alpha": 3.0}, gpu=False
    ),
}
DAGMM = ".stein.detection:deep_mixture"
DETECTORS = _on_and_off(DAGMM) | {
    "nsvgd-16": Method("`nsvgd` with sixteen Gaussians in place of the authors' four", DAGMM, {"components": 16}),
    "plain-16": Method("`plain` with sixteen", DAGMM, {"components": 16, "alpha": 0}),
    "fml": Method("`FenchelDensity` on the pre-trained codes", ".stein.detection:fenchel_density"),
    "iforest": Method("an isolation forest on those codes", ".stein.detection:isolation_forest"),
    "iforest-raw": Method("one on the rows themselves", ".stein.detection:isolation_forest", {"raw": True}, gpu=False),
}
EXPERIMENTS = {
    "stein-fit": Experiment(("gmm-fit", "gmm-fit-grid", "gmm-fit-10d"), MIXTURES),
    "stein-proposal": Experiment((*UCI_TABLES, *BUNDLED_TABLES), MIXTURES),
    "stein-vi": Experiment(("gmm-vi", "gmm-vi-3d", "gmm-vi-20d", "gmm-vi-far"), INFERENCES),
    "stein-clusters": Experiment(("mnist", "digits"), CLUSTERINGS),
    "stein-anomalies": Experiment(("kddcup", "breast-cancer"), DETECTORS),
}
