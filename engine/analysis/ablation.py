"""Every attention head, ranked by what happens when it alone is switched off."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from engine import backends, cancellation
from engine.analysis.reruns import Reruns, softmax
from engine.arguments import PathName, as_column, as_path
from engine.backends import AnyTensor
from engine.cancellation import Progress
from engine.errors import InputError, counted
from engine.inference import minimal_pairs
from engine.inference.edits import Ablate, Edit, Edits, checked_edits
from engine.inference.evaluation import measure
from engine.inference.held_out import held_out_examples
from engine.inference.language import Method
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from engine.models.sites import Hook, Site
from engine.trees.forest import Ints

SAMPLE = 300  # examples, unless a person names a file or a number
NEGLIGIBLE = 0.0001  # an effect that rounds to nothing, in hundredths of a point
_QUICK_TOKENS = 10_000  # in all the passes


class HeadEffect(NamedTuple):
    layer: int
    head: int
    effect: float  # the change in the probability of `Reruns.target`
    side: int  # where switching it off matters more


class HeadAccuracy(NamedTuple):
    layer: int
    head: int
    accuracy: float


class HeadError(NamedTuple):
    layer: int
    head: int
    mse: float


# By the key of the metric.
_RANKED_HEADS: dict[str, type[HeadAccuracy | HeadError]] = {
    "accuracy": HeadAccuracy,
    "mse": HeadError,
}


@dataclass(frozen=True)
class HeadRanking:
    """What `engine.rank_heads` returns: how the model does without each head."""

    heads: Sequence[HeadAccuracy | HeadError]  # the one that is missed most comes first
    measure: str  # "accuracy", or "mse" for a model that predicts a number
    unedited: float  # that measure, with none of them switched off
    answers: int
    tested_on: str
    notes: list[str]

    @property
    def accuracy(self) -> float | None:
        return self.unedited if self.measure == "accuracy" else None

    @property
    def mse(self) -> float | None:
        return self.unedited if self.measure == "mse" else None

    def summary(self) -> dict[str, Any]:
        """Return what `treelens heads --json` prints."""
        ablation = [head._asdict() for head in self.heads]
        return {"ablation": ablation, self.measure: self.unedited, "n": self.answers}


def _ablate_each_copy(layer: int, length: int, copies: Ints) -> Hook:
    """Make a hook by which copy n of the side loses head n. This batch holds the `copies`."""

    def silence(heads: AnyTensor, positions: Ints) -> AnyTensor:
        silenced = backends.to_numpy(heads).copy()  # (copies, heads, time, head width)
        head_off = copies[positions[:, 0] // length]  # (copies,); each has `length` positions
        silenced[np.arange(len(silenced)), head_off] = 0
        return backends.of(heads).constant(silenced, heads)

    return Hook(Site.HEADS, layer, silence)


def head_effects(reruns: Reruns) -> list[HeadEffect]:
    """Measure each head's effect on one input, the largest first, whichever its sign."""
    encoder = reruns.model.network.encoder
    if Capability.HEADS not in encoder.offers:
        return []
    sides = reruns.trace.sides
    before = softmax(reruns.original_logits)[reruns.target]

    def effects_of(vectors: dict[int, np.ndarray]) -> np.ndarray:
        return softmax(reruns.logits(vectors))[:, reruns.target] - before

    with_maps = [side.index for side in sides if len(side) > 1] or [0]  # one token has none
    found = []
    for layer in range(encoder.attention_layers):
        vectors = {}
        for side in sides:
            hook_for = partial(_ablate_each_copy, layer, len(side))
            vectors[side.index] = reruns.copies(side.index, encoder.heads, hook_for)
        sizes = [abs(effects_of({side: vectors[side]})) for side in with_maps]  # (sides, heads)
        chosen_sides = [with_maps[index] for index in np.argmax(sizes, 0)]
        for head, effect in enumerate(effects_of(vectors).tolist()):
            found.append(HeadEffect(layer, head, effect, chosen_sides[head]))
    return sorted(found, key=lambda head: -abs(head.effect))


def head_that_matters(trace: Trace) -> tuple[int, int] | None:
    """Return the layer and head of the largest effect, or None if ranking would be slow."""
    encoder = trace.model.network.encoder
    if encoder.attention_layers * encoder.heads * sum(map(len, trace.sides)) > _QUICK_TOKENS:
        return None
    layer, head, *_ = head_effects(Reruns(trace))[0]
    return layer, head


def check_heads(model: Model, sample: int | None) -> None:
    if not isinstance(model, Model):
        raise InputError(f"this takes a model, from engine.load(…), not {type(model).__name__}")
    if Capability.ATTENTION not in model.offers:
        where = " in its encoder" if Capability.CROSS_ATTENTION in model.offers else ""
        raise InputError(f"{model.name} has no attention heads{where}")
    if sample is not None and not (isinstance(sample, int) and sample >= 1):
        raise InputError(f"the sample is a whole number from 1 up, not {sample!r}")


def rank_heads(
    model: Model,
    data: PathName | None = None,
    *,
    sample: int | None = None,
    edits: Edit | Iterable[Edit] = (),
    label_column: str | int | None = None,
    skip_bad_rows: bool = False,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> HeadRanking:
    """Measure the accuracy on a data set, or the MSE, with each head switched off in turn.

    `data` is as for `Model.evaluate`. `sample` is the most examples to use: by default all of
    `data`, or 300 without it.

        engine.rank_heads(engine.load("feedback"), sample=50).heads[0]
    """
    check_heads(model, sample)
    if Capability.HEADS not in model.offers:
        raise InputError(f"the heads of {model.name} cannot be switched off from outside")
    edits = checked_edits(model.network, edits)
    path = None if data is None else as_path(data, "data")
    column = as_column(label_column)
    if model.is_tested_on_pairs(path, encoding):
        minimal_pairs.check_options(True, Method(), column)
        return _rank_on_pairs(model, path, sample, edits, skip_bad_rows, encoding, progress)
    examples, name, notes, shared_sizes, _ = held_out_examples(
        model, path, skip_bad_rows, column, encoding=encoding
    )
    examples = [example for example in examples if example.size not in shared_sizes] or examples
    notes += model.all_notes
    how = ""
    if sample or path is None:
        examples, how = model.task.sample(examples, sample or SAMPLE, model.config.longest_input)
    metric = model.objective.metric
    dataset = model.dataset(examples)
    unedited, answers = measure(model, examples, dataset, edits)
    count = len(examples) if model.task.has("examples") else len(answers.rows)
    if too_long := count - len(answers.rows):
        notes.append(
            f"Too long for this model, and {metric.unanswered}: {counted(too_long, 'example')}."
        )

    heads = _rank(model, lambda off: measure(model, examples, dataset, (*edits, off))[0], progress)
    return HeadRanking(heads, metric.key, unedited, count, how + name, notes)


def _rank_on_pairs(
    model: Model,
    path: Path | None,
    sample: int | None,
    edits: Edits,
    skip_bad_rows: bool,
    encoding: str | None,
    progress: Progress | None,
) -> HeadRanking:
    """Rank a language model's heads by its accuracy on minimal pairs without each."""
    data, name = minimal_pairs.read_data(path, encoding, skip_bad_rows)
    items = data.items
    if sample and sample < len(items):
        items, name = Random(0).sample(items, sample), f"{sample:,} sampled from {name}"

    def judged(*off: Ablate) -> tuple[float, list[str]]:
        judgements, notes = minimal_pairs.judge_all(model, items, Method(), (*edits, *off))
        return sum(each.is_right for each in judgements) / len(items), notes

    unedited, of_scores = judged()
    method = f"Method: {model.language_model().description}."
    notes = [*model.all_notes, *data.notes, *of_scores, method]
    heads = _rank(model, lambda off: judged(off)[0], progress)
    return HeadRanking(heads, "accuracy", unedited, len(items), name, notes)


def _rank(
    model: Model, without: Callable[[Ablate], float], progress: Progress | None
) -> list[HeadAccuracy | HeadError]:
    """Measure the model without each head. The one that is missed most comes first."""
    encoder = model.network.encoder
    metric = model.objective.metric
    places = list(np.ndindex(encoder.attention_layers, encoder.heads))
    heads: list[HeadAccuracy | HeadError] = []
    for layer, head in places:
        cancellation.check()
        if progress:
            progress(len(heads), len(places))
        heads.append(_RANKED_HEADS[metric.key](layer, head, without(Ablate(layer, head))))
    return sorted(heads, key=lambda each: each[2], reverse=not metric.higher_is_better)
