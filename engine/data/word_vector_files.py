"""Word vectors as GloVe, word2vec and fastText write them in text: a word, then its numbers."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from engine import cancellation
from engine.data.formats import refuse_binary_format
from engine.errors import InputError
from engine.trees.tree import CLOSE, OPEN

_FURTHER_WORDS = 20_000  # such files begin with the commonest words


def read_vectors(
    path: Path, wanted: Collection[str], fold: Callable[[str], str]
) -> dict[str, np.ndarray]:
    """Read the wanted words' vectors, and the file's first. Of two spellings, the first counts.

    It goes line by line, since these files run to gigabytes.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with path.open("rb") as file:
        refuse_binary_format(path, file.read(4096))
    vectors: dict[str, np.ndarray] = {}
    width = 0
    # word2vec cuts long words at a byte, which may be the middle of a character.
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            cancellation.check()
            line = line.strip(" \t\r\n")
            is_header = not width and re.fullmatch(r"\d+\s+\d+", line)  # word2vec's two sizes
            if not line or is_header:
                continue
            width = width or len(line.split()) - 1
            first = fold(re.split("[ \t]", line, maxsplit=1)[0])
            if first not in vectors and (first in wanted or len(vectors) < _FURTHER_WORDS):
                word, vector = _entry(line, width, f"{path}, line {number}")
                if " " not in word and word not in (OPEN, CLOSE):
                    vectors[first] = vector
    if vectors.keys().isdisjoint(wanted):
        raise InputError(f"{path} has a vector for none of the data's words")
    return vectors


def _entry(line: str, width: int, where: str) -> tuple[str, np.ndarray]:
    """A few of GloVe's words have spaces in them."""
    fields = re.split("[ \t]+", line)
    word, numbers = fields[:-width], fields[-width:]
    complaint = (
        f"{where}: expected a word and {width or 'its'} numbers, parted by spaces, in UTF-8. "
        "A binary word2vec file must be saved as text"
    )
    has_extra_number = len(word) > 1 and re.fullmatch(r"-?\.?\d[\d.e+-]*", word[-1])
    if not width or not word or has_extra_number:
        raise InputError(complaint)
    try:
        vector = np.array(numbers, float)
    except ValueError:
        raise InputError(complaint) from None
    if not (np.abs(vector) < 1e30).all():
        raise InputError(f"{where}: the numbers must be finite")
    return " ".join(word), vector


def fitted_to(vectors: np.ndarray, width: int, std: float) -> np.ndarray:
    """(words, any) -> (words, at most `width`): their principal components, at this scale."""
    centred = vectors - vectors.mean(0)
    if centred.shape[1] > width:
        _, axes = np.linalg.eigh(centred.T @ centred)  # the smallest first
        centred = centred @ axes[:, ::-1][:, :width]
    return centred * (std / (centred.std() or 1.0))
