"""The step before any text notebook: a corpus, tokenised and split."""

import json
from pathlib import Path

from fml.data.text import Corpus, read_coco, read_pydoc, read_sentences, split_sentences
from fml.files import atomic_path
from fml.study.names import require_known
from fml.study.paths import raw_files, root
from fml.study.text import CORPORA


def prepare_corpus(dataset: str, own: str | None = None) -> Corpus:
    """`own` is the path of a user's file."""
    if own:
        return split_sentences(read_sentences(Path(own)), own)
    require_known("dataset", "corpus", dataset, CORPORA)
    if dataset == "pydoc":
        return read_pydoc()
    files = raw_files(dataset)
    return read_coco(*files) if dataset == "coco" else Corpus.disjoint(*map(read_sentences, files))


def save_corpus(corpus: Corpus, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(corpus))


def load_corpus(dataset: str, prepared: str | None) -> Corpus:
    if prepared is None:
        return prepare_corpus(dataset)
    parts = json.loads((root() / prepared / dataset / "corpus.json").read_text())
    return Corpus(*(list(map(tuple, part)) for part in parts))
