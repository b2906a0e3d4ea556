"""What each generator draws, and of which classes."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from fml.gan import Generator
from fml.study.gan.methods import Arena
from fml.study.image_scores import CLASSES
from fml.study.sheets import draw_sheet
from fml.style import COLOURS, panels

SIDE, COUNTED = 7, 2000


def gallery(generators: Mapping[str, Generator], arena: Arena) -> Figure:
    """For each method, images from the same noise, above the share of each class."""
    figure, axes = panels(2, len(generators), 2.3, 2.0)
    for (name, generator), (top, bottom) in zip(generators.items(), axes.T, strict=True):
        generated = generator.sample(COUNTED, random_state=0).cpu()
        draw_sheet(top, generated[: SIDE**2].unflatten(0, (SIDE, SIDE)))
        top.set_title(name)
        bottom.bar(range(CLASSES), arena.classes_of(generated).bincount(minlength=CLASSES) / COUNTED, color=COLOURS[0])
        bottom.axhline(1 / CLASSES, color=COLOURS[6], linewidth=0.8)
        bottom.set(xlabel="class", xticks=range(CLASSES))
        bottom.sharey(axes[1, 0])
    axes[1, 0].set_ylabel("share")
    return figure
