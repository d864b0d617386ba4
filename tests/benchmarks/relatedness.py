"""Pearson's r on SICK's trial pairs, by five-fold cross-validation: give the file's path.

The word vectors are those of English, written out as a GloVe file would be.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import engine
from engine.data.sentences import words_only
from engine.models import word_pieces

FOLDS = 5


def write_vectors(words, file):
    vectors, _ = word_pieces.vectors(words)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
    file.write_text("\n".join(lines), "utf-8")


def held_out_values(header, rows, folder, **options):
    values = np.zeros(len(rows))
    for fold in range(FOLDS):
        kept = [row for number, row in enumerate(rows) if number % FOLDS != fold]
        for name, part in (("train.tsv", kept), ("test.tsv", rows[fold::FOLDS])):
            (folder / name).write_text("\n".join(map("\t".join, [header, *part])), "utf-8")
        model = engine.train(
            task="trees",
            data=folder,
            label_column="relatedness_score",
            numeric=True,
            steps=400,
            out=tempfile.mkdtemp(dir=folder),
            **options,
        )
        verdicts = model.predict([(row[1], row[2]) for row in rows[fold::FOLDS]])
        values[fold::FOLDS] = [verdict.value for verdict in verdicts]
    return values


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header, *rows = (line.split("\t") for line in Path(sys.argv[1]).read_text("utf-8").splitlines())
    scores = [float(row[header.index("relatedness_score")]) for row in rows]
    words = {word.lower() for row in rows for word in words_only(" ".join(row[1:3]).split())}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_vectors(sorted(words), folder / "vectors.txt")
        for preset in ("child-sum", "tree-lstm"):
            for vectors in ("", folder / "vectors.txt"):
                values = held_out_values(header, rows, folder, model=preset, vectors=vectors)
                r = np.corrcoef(values, scores)[0, 1]
                print(f"{preset}, {'given' if vectors else 'random'} vectors: r = {r:.2f}")
