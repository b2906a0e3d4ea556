"""DEPICT (Dizaji et al., 2017): clustering in the code of a denoising convolutional auto-encoder."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from fml.auto_encoder import AutoEncoder
from fml.convolutions import apply_to_all
from fml.samplers.stein import with_stein_step
from fml.training import Update, adam, cosine, train

CODE, CLUSTERS = 10, 10
BATCH_SIZE, RECONSTRUCTED = 64, 16  # The decoder costs more than the rest of a step, so it gets part of a batch.
PRETRAINING_RATE = 5e-3
MAX_WARP, MAX_SHIFT, BENDING = 0.3, 0.2, 0.08  # On a canvas from -1 to 1.
CENTRE_NORM = 3.0


def refine(
    pretrained: AutoEncoder,
    images: Tensor,
    start: Tensor,
    alpha: float,
    steps: int,
    checkpoint: Path | None,
    learning_rate: float = 0.015,
    power: float = 2,
    guided_share: float = 0.05,
) -> Tensor:
    """Each image's cluster. The rows θ of the softmax c = softmax(θ z) are the particles, and repel throughout.

    `start` gives each image a cluster. Those are the targets for `guided_share` of the steps, and after that a power
    of appendix B's Q. Each image is corrupted twice, and each copy gives the other its target. Targets from the clean
    image, which is never trained on, drift until whole classes merge.
    """
    network = copy.deepcopy(pretrained)
    members = functional.one_hot(start, CLUSTERS).float()
    centres = nn.Parameter(CENTRE_NORM * functional.normalize(members.T @ apply_to_all(network.encoder, images)))

    def loss(step: int) -> Tensor:
        index = torch.randint(len(images), (BATCH_SIZE,), device=images.device).repeat(2)
        pixels = images[index] / 255
        codes = network.encoder(distorted(pixels))
        logits = codes @ (with_stein_step(centres, alpha) if alpha else centres).T
        error = network.error(codes[:RECONSTRUCTED], pixels[:RECONSTRUCTED])
        if step < guided_share * steps:
            return functional.cross_entropy(logits, members[index]) + error
        shares = logits.softmax(1)
        targets = target_shares(shares.detach(), power).roll(BATCH_SIZE, 0)
        return functional.cross_entropy(logits, targets) + imbalance(shares) + error

    model = nn.ModuleList([network, nn.ParameterList([centres])])
    update = Update(loss, adam(model.parameters(), learning_rate))
    train(model, [update], steps, schedule=cosine, check_every=1000, checkpoint=checkpoint, progress=False)
    return (apply_to_all(network.encoder, images) @ centres.T).argmax(1)


def target_shares(shares: Tensor, power: float) -> Tensor:
    """Appendix B's Q is c over the root of its cluster's size. Its square, which DEC uses, also sharpens."""
    return functional.normalize((shares / shares.sum(0).sqrt()) ** power, p=1)


def imbalance(shares: Tensor) -> Tensor:
    """Appendix B's KL(f ‖ u), of the clusters' sizes from equal ones."""
    sizes = shares.mean(0)
    return torch.xlogy(sizes, len(sizes) * sizes).sum()


def warped(pixels: Tensor, bending: float = 0.0) -> Tensor:
    """A random affine map of each image, so that a code forgets slant, size and place, and perhaps a smooth bend."""
    count, _, *sides = pixels.shape
    reach = pixels.new_tensor([MAX_WARP, MAX_WARP, MAX_SHIFT])
    maps = torch.eye(2, 3).to(pixels) + reach * (2 * torch.rand(count, 2, 3, device=pixels.device) - 1)
    grid = functional.affine_grid(maps, list(pixels.shape), align_corners=False)
    if bending:
        knots = bending * torch.randn(count, 2, 4, 4, device=pixels.device)
        grid += functional.interpolate(knots, sides, mode="bilinear").movedim(1, -1)
    return functional.grid_sample(pixels, grid, align_corners=False)


def distorted(pixels: Tensor) -> Tensor:
    """Warped and bent, with strokes up to a pixel thicker or thinner. Clusters would otherwise follow the pen."""
    pixels, growth = warped(pixels, BENDING), 2 * torch.rand_like(pixels[:, :1, :1, :1]) - 1
    signed = functional.pad(growth.sign() * pixels, (0, 1, 0, 1))
    rows = signed[..., 1:].maximum(signed[..., :-1])
    return pixels.lerp(growth.sign() * rows[..., 1:, :].maximum(rows[..., :-1, :]), growth.abs())
