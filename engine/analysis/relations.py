"""Which attention head best follows each dependency relation (Clark et al., 2019).

A head chooses, for each word, the other word that gets most of its attention. It may follow a
relation from the dependent to its head word, or the other way round. The head is picked on half
of the sentences and scored on the rest, and so is a rule that does not look at the words at all.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from engine import cancellation
from engine.analysis.ablation import Progress, check_heads
from engine.analysis.words import by_word, choices, word_positions
from engine.arguments import PathName, as_path
from engine.data import conllu, folders
from engine.data.files import load_file
from engine.data.reading import ReadOptions, TreeForm
from engine.data.snapshot import Snapshot
from engine.errors import InputError, counted
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.tasks import get_task
from engine.tasks.sources import Source
from engine.tasks.trees import TreesTask

DIRECTIONS = ("dependent to head", "head to dependent")


class Relation(NamedTuple):
    layer: int
    head: int
    accuracy: float
    baseline: float  # the accuracy of always choosing the word `offset` places on, or the first
    n: int  # arcs that were scored
    direction: str
    offset: int | None  # from a dependent to its head word; None if the first word does better
    heads: list[list[float]]  # by layer and head: each one's accuracy, in its own direction
    directions: list[list[str]]  # likewise; like the best head, they are picked on the other half


@dataclass
class _Tally:
    """How often each head and each rule finds the arcs of one relation."""

    hits: Any = 0  # (direction, layers, heads)
    offsets: Counter[int] = field(default_factory=Counter)
    first_word: Any = 0  # (direction,)

    def add(self, chosen: np.ndarray, word: int, head: int) -> None:
        self.hits += np.stack([chosen[..., word] == head, chosen[..., head] == word]).astype(int)
        self.offsets[head - word] += 1
        self.first_word += np.array([head == 0, word == 0], int)


@dataclass(frozen=True)
class RelationHeads:
    """What `engine.relation_heads` returns: the best head for each relation."""

    relations: dict[str, Relation]  # the commonest first
    sentences: int
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """Return what `treelens heads --json` prints."""
        return {"relations": {name: best._asdict() for name, best in self.relations.items()}}


def _files(data: Path) -> list[Path]:
    files = Snapshot().folder(data)
    if files is None:
        return [data]
    return folders.data_files(files, "test") or folders.data_files(files, "validation")


def are_relations_meant(model: Model, data: Path, encoding: str | None = None) -> bool:
    """Say whether it is CoNLL-U that is not meant as labelled sentences for this model."""
    files = _files(data)
    if not files or not conllu.is_conllu(load_file(files[0], encoding)):
        return False
    convention = model.config.convention
    return not (model.task.has_user_labels and convention.label_column)


def _sentences(
    data: Path, skip_bad_rows: bool, encoding: str | None, notes: list[str]
) -> list[str]:
    """Read the sentences, each as one would type it."""
    files = _files(data)
    if not files or not all(conllu.is_conllu(load_file(file, encoding)) for file in files):
        raise InputError(f"{data} is not CoNLL-U, nor a folder with a test or dev file that is")
    options = ReadOptions(encoding=encoding, form=TreeForm(is_curried=True), ignores_labels=True)
    source = Source(get_task("trees"), data, skip_bad_rows=skip_bad_rows, options=options)
    examples = source.test()
    notes += [note for note in source.notes if note.startswith("Skipped")]
    return [example.texts[0] for example in examples]


def relation_heads(
    model: Model,
    data: PathName,
    *,
    sample: int | None = None,
    skip_bad_rows: bool = False,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> RelationHeads:
    """Find the best head for each relation of a CoNLL-U file, and the best rule of position.

    `sample` is the most sentences to use.

        engine.relation_heads(engine.load("english-transformer"), "dev.conllu").relations["det"]
    """
    check_heads(model, sample)
    if not isinstance(model.task, TreesTask) or model.config.sides != 1:
        raise InputError(f"{model.name} does not read single sentences")
    model = model.with_start_token()
    notes = list(model.all_notes)
    sentences = _sentences(as_path(data, "data"), skip_bad_rows, encoding, notes)
    sentences = Random(0).sample(sentences, min(sample or len(sentences), len(sentences)))
    halves: dict[tuple[str, ...], int] = {}  # a sentence that comes again stays in its half

    picking: dict[str, _Tally] = defaultdict(_Tally)  # by relation
    scoring: dict[str, _Tally] = defaultdict(_Tally)
    too_long = 0
    for done, sentence in enumerate(sentences):
        cancellation.check()
        if progress:
            progress(done, len(sentences))
        question = model.reader.read(sentence)
        if len(question.sides[0]) > model.config.longest_input:
            too_long += 1
            continue
        side = by_word(Trace(model, question).sides[0])
        syntax, attention = side.syntax, side.attention
        assert syntax and attention is not None
        chosen = choices(attention, word_positions(side))  # (layers, heads, words)
        half = halves.setdefault(tuple(str(word).lower() for word in syntax.words), done % 2)
        for word, (head, name) in enumerate(zip(syntax.parents, syntax.categories, strict=True)):
            if head >= 0 and name:
                (scoring if half else picking)[name].add(chosen, word, head)
    names = [name for name in scoring if name in picking]
    if not names:
        raise InputError(
            f"the sentences that {model.name} can read have too few arcs: a head is picked on "
            "half of them, and scored on the other half"
        )

    if too_long:
        notes.append(f"Too long for this model, and left out: {counted(too_long, 'sentence')}.")
    if rare := picking.keys() ^ scoring.keys():
        notes.append(f"Too rare to score, and left out: {', '.join(sorted(rare))}.")
    names.sort(key=lambda name: -scoring[name].offsets.total())
    relations = {name: _best(picking[name], scoring[name]) for name in names}
    return RelationHeads(relations, len(sentences) - too_long, notes)


def _best(picking: _Tally, scoring: _Tally) -> Relation:
    arcs = scoring.offsets.total()
    direction, layer, head = map(int, np.unravel_index(picking.hits.argmax(), picking.hits.shape))
    accuracy = int(scoring.hits[direction, layer, head]) / arcs
    offset: int | None
    ((offset, count),) = picking.offsets.most_common(1)
    right = scoring.offsets[offset]
    if picking.first_word.max() > count:  # some heads favour it even after a start token
        offset, right = None, int(scoring.first_word[picking.first_word.argmax()])
    picked = picking.hits.argmax(0)  # (layers, heads): each one's direction
    heads = np.take_along_axis(scoring.hits, picked[None], 0)[0] / arcs
    every_head = heads.tolist(), np.array(DIRECTIONS)[picked].tolist()
    baseline = right / arcs
    return Relation(
        layer, head, accuracy, baseline, arcs, DIRECTIONS[direction], offset, *every_head
    )
