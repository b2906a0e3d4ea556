"""Every file that the study downloads: where it comes from, its checksum, and whom to credit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A file under its publisher's name. If a URL is an archive, `sha256` is that of the member."""

    name: str
    sha256: str
    urls: tuple[str, ...]
    credit: str
    licence: str
    archived: bool = False


_UCI = "https://archive.ics.uci.edu/static/public/"
_WINE = "Cortez, Cerdeira, Almeida, Matos and Reis (2009), Wine Quality, UCI Machine Learning Repository"

SOURCES = {
    source.name: source
    for source in (
        Source(
            "yeast.data",
            "7cf61776fc04f527f93bf57a327b863893a1225d82df02d457e8950173218258",
            (_UCI + "110/yeast.zip",),
            "Nakai (1991), Yeast, UCI Machine Learning Repository",
            "CC BY 4.0",
            archived=True,
        ),
        Source(
            "winequality-red.csv",
            "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
            (_UCI + "186/wine+quality.zip",),
            _WINE,
            "CC BY 4.0",
            archived=True,
        ),
        Source(
            "winequality-white.csv",
            "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
            (_UCI + "186/wine+quality.zip",),
            _WINE,
            "CC BY 4.0",
            archived=True,
        ),
        Source(
            "HTRU_2.csv",
            "b13b4d8929e96ecd196e464c1c8a454c3ac2ffa631015f6388957531a9923f59",
            (_UCI + "372/htru2.zip",),
            "Lyon and others (2016), HTRU2, UCI Machine Learning Repository",
            "CC BY 4.0",
            archived=True,
        ),
    )
}

DATASET_FILES = {
    "yeast": ("yeast.data",),
    "wine-red": ("winequality-red.csv",),
    "wine-white": ("winequality-white.csv",),
    "htru2": ("HTRU_2.csv",),
}
"""The files behind each data set that is downloaded."""

BUNDLED_TABLES = ("wine", "diabetes", "breast-cancer")
"""Real tables that scikit-learn ships. Its `wine` is not Wine Quality."""
