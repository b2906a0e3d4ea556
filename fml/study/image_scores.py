"""How good generated images are: the Inception Score and Fréchet distance, on Inception or on our classifier.

Scores from the workflow's own classifier are named `classifier_*`. They order methods on one data set, and
cannot be compared with published values.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor, nn

from fml.data.images import Images
from fml.files import atomic_path
from fml.randomness import seeded
from fml.study.paths import root
from fml.training import Update, cosine, train

CLASSES = 10
CLASSIFIER_STEPS_PER_CHANNEL = 1500


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians with the moments of two sets of feature rows (Heusel et al., 2017)."""
    first, second = first.double().cpu(), second.double().cpu()
    first_covariance, second_covariance = first.T.cov(), second.T.cov()
    overlap = torch.linalg.eigvals(first_covariance @ second_covariance).real.clamp_min(0).sqrt().sum()
    return float(
        (first.mean(0) - second.mean(0)).square().sum() + (first_covariance + second_covariance).trace() - 2 * overlap
    )


def inception_score(logits: Tensor) -> float:
    """exp E KL(p(class | image) ‖ p(class)) (Salimans et al., 2016)."""
    shares = logits.double().softmax(-1)
    return float((torch.special.entr(shares.mean(0)).sum() - torch.special.entr(shares).sum(-1).mean()).exp())


def classifier(shape: tuple[int, ...]) -> nn.Sequential:
    """Its last layer reads the 64 features of the Fréchet distance."""
    layers = [nn.Conv2d(shape[0], 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 5, 2, 2), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(
        *layers, nn.Linear(32 * (shape[1] // 4) * (shape[2] // 4), 64), nn.ReLU(), nn.Linear(64, CLASSES)
    )


def train_classifier(images: Images) -> nn.Sequential:
    pixels, labels = torch.tensor(images.train), torch.tensor(images.train_labels).long()
    with seeded(0):
        network = classifier(pixels.shape[1:])

        def loss(step: int) -> Tensor:
            index = torch.randint(len(pixels), (64,), device=pixels.device)
            return nn.functional.cross_entropy(network(pixels[index] / 255), labels[index])

        update = Update(loss, torch.optim.Adam(network.parameters(), 3e-3, fused=True))
        train(network, [update], CLASSIFIER_STEPS_PER_CHANNEL * pixels.shape[1], schedule=cosine, progress=False)
    return network.requires_grad_(False)


def save_classifier(network: nn.Module, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(network.state_dict()))


def load_classifier(dataset: str, images: Images, prepared: str | None) -> nn.Sequential:
    """The workflow's, from the folder `prepared`; without one, the same network trained here."""
    if prepared is None:
        return train_classifier(images)
    with seeded(0):
        network = classifier(images.train.shape[1:])
    network.load_state_dict(load_file(root() / prepared / dataset / "classifier.safetensors"))
    return network.requires_grad_(False)


class Judge:
    """Scores generated images, with values from 0 to 1, against a set of real ones."""

    def __init__(self, network: nn.Sequential, real: NDArray[np.uint8], labels: NDArray[np.uint8]) -> None:
        self.body, self.head = network[:-1], network[-1]
        self.real = self.features(torch.tensor(real) / 255)
        self.accuracy = float(np.mean(self.head(self.real).argmax(1).numpy() == labels))

    def features(self, pixels: Tensor) -> Tensor:
        return torch.cat([self.body(part) for part in pixels.cpu().split(250)])

    def __call__(self, generated: Tensor) -> dict[str, float]:
        features = self.features(generated)
        logits = self.head(features)
        shares = logits.argmax(1).bincount(minlength=CLASSES) / len(logits)
        return {
            "classifier_is": inception_score(logits),
            "classifier_fid": frechet_distance(features, self.real),
            "effective_classes": float(torch.special.entr(shares).sum().exp()),
            "rarest_class_share": float(shares.min()),
        }


def inception_scores(generated: Tensor, images: Images, device: torch.device) -> dict[str, float]:
    """The standard scores, by torch-fidelity; none if the optional `inception` extra is not installed."""
    if find_spec("torch_fidelity") is None:
        return {}
    from torch_fidelity import calculate_metrics

    scores = calculate_metrics(
        input1=_Colour((255 * generated.cpu()).round().byte()),
        input2=_Colour(torch.tensor(images.test)),
        isc=True,
        fid=True,
        cuda=device.type == "cuda",
        cache=False,
        verbose=False,
    )
    return {"inception_score": scores["inception_score_mean"], "fid": scores["frechet_inception_distance"]}


class _Colour(torch.utils.data.Dataset[Tensor]):
    def __init__(self, pixels: Tensor) -> None:
        self.pixels = pixels.expand(-1, 3, -1, -1)

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: int) -> Tensor:
        return self.pixels[index]
