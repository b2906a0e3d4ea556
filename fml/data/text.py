"""Corpora of sentences, and a vocabulary that comes from the training sentences alone."""

import json
import random
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Sentence = tuple[str, ...]

SPECIAL_TOKENS = ("<pad>", "<end>", "<unk>")
PAD, END, UNKNOWN = range(3)
MAX_TOKENS = 60  # Longer sentences are cut here.
MAX_VOCABULARY = 30_000
MIN_SENTENCES, MAX_BYTES = 100, 500_000_000
COCO_SIZES = {"train": 120_000, "val": 10_000}


class Corpus(NamedTuple):
    train: list[Sentence]
    test: list[Sentence]

    @classmethod
    def disjoint(cls, train: list[Sentence], test: list[Sentence]) -> "Corpus":
        """A sentence that is in both sets leaves the training set."""
        held_out = set(test)
        return cls([sentence for sentence in train if sentence not in held_out], test)


@dataclass(frozen=True)
class Vocabulary:
    """The special tokens, then the words seen at least twice, commonest first."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, sentences: list[Sentence]) -> "Vocabulary":
        counts = Counter(word for sentence in sentences for word in sentence).most_common(MAX_VOCABULARY)
        return cls((*SPECIAL_TOKENS, *(word for word, count in counts if count > 1)))

    def encode(self, sentences: list[Sentence]) -> NDArray[np.int64]:
        """One padded row a sentence, each with its end token."""
        numbers = {word: number for number, word in enumerate(self.words)}
        rows = np.full((len(sentences), MAX_TOKENS + 1), PAD)
        for row, sentence in zip(rows, sentences, strict=True):
            row[: len(sentence) + 1] = [*(numbers.get(word, UNKNOWN) for word in sentence), END]
        return rows

    def decode(self, rows: NDArray[np.int64]) -> list[Sentence]:
        return [tuple(self.words[number] for number in row if number not in (PAD, END)) for row in rows]


def tokenise(lines: list[str]) -> list[Sentence]:
    """Lower-case words and single marks. Empty lines are dropped."""
    return [tokens for line in lines if (tokens := tuple(re.findall(r"\w+|[^\w\s]", line.lower())[:MAX_TOKENS]))]


def read_sentences(path: Path) -> list[Sentence]:
    """One sentence a line."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES:,} bytes. Use part of it.")
    try:
        return tokenise(path.read_text("utf-8-sig").split("\n"))
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error


def read_coco(annotations: Path) -> Corpus:
    """A fixed random draw of captions from the official archive's training and validation images."""
    parts = []
    with zipfile.ZipFile(annotations) as archive:
        for part, size in COCO_SIZES.items():
            entries = json.loads(archive.read(f"annotations/captions_{part}2017.json"))["annotations"]
            captions = [entry["caption"] for entry in entries]
            parts.append(tokenise(random.Random(0).sample(captions, min(size, len(captions)))))
    return Corpus.disjoint(*parts)


def read_pydoc() -> Corpus:
    """The prose of Python's own language reference, which every installation has."""
    from pydoc_data.topics import topics

    prose = re.findall(r"[A-Z][a-z ,]{20,120}\.", " ".join(" ".join(topics.values()).replace('"', "").split()))
    return split_sentences(tokenise(prose), "Python's documentation")


def split_sentences(sentences: list[Sentence], name: str) -> Corpus:
    """A fixed random tenth of the distinct sentences is the test set."""
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) < MIN_SENTENCES:
        raise ValueError(f"{name} has {len(distinct)} distinct lines; the study needs {MIN_SENTENCES}, one a sentence.")
    return Corpus.disjoint(sentences, random.Random(0).sample(distinct, len(distinct) // 10))
