"""The step before any image notebook: a data set as arrays on disk."""

from pathlib import Path

from fml.data.fetch import sha256_of
from fml.data.images import CELEBA_SHA256, Images, convert_pictures, read_cifar, read_digits, read_mnist
from fml.data.registry import LABELLED_IMAGES
from fml.study.names import require_known
from fml.study.paths import raw_files, root


def prepare_images(dataset: str, own: str | None, folder: Path) -> None:
    """`own` is the path of a user's folder or archive."""
    folder.mkdir(parents=True, exist_ok=True)
    if not own:
        return _read(dataset).save(folder)
    if dataset == "celeba" and not (Path(own).is_file() and sha256_of(Path(own)) == CELEBA_SHA256):
        raise ValueError(
            f"{own} is not the official img_align_celeba.zip (SHA-256 {CELEBA_SHA256}). To study it anyway, "
            "give it a name other than celeba."
        )
    return convert_pictures(Path(own), folder)


def load_images(dataset: str, prepared: str | None) -> Images:
    return _read(dataset) if prepared is None else Images.open(root() / prepared / dataset / "images")


def _read(dataset: str) -> Images:
    require_known("dataset", "image set", dataset, LABELLED_IMAGES)
    if dataset == "digits":
        return read_digits()
    return (read_mnist if dataset == "mnist" else read_cifar)(*raw_files(dataset))
