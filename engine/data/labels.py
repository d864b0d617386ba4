"""A person's own labels: one spelling for each, and warnings of those that cannot be meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np

from engine.data.examples import Example
from engine.data.reading import Reading
from engine.errors import InputError, counted, option, quoted, setting

_NUMBER = re.compile(r"[+-]?([0-9]{1,30}([.,][0-9]{0,30})?|\.[0-9]{1,30})(e[+-]?[0-9]{1,3})?")
_MANY_NUMBERS = 100
_MANY_FRACTIONS = 20
_LISTED = 5


@lru_cache(maxsize=4096)
def meaning(label: str) -> str | Decimal:
    """Equal for `Pos` and `pos`, and for `1`, `01` and `1.0`."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    number = text.replace("−", "-")
    if _NUMBER.fullmatch(number) and not re.search(r",\d{3}$", number):  # 1,000 may not be 1
        return Decimal(number.replace(",", "."))
    return text


def is_number(label: str) -> bool:
    return isinstance(meaning(label), Decimal)


def numbers_of(labels: Sequence[str]) -> np.ndarray:
    """Read labels as the numbers that a model is to predict."""
    for label in set(labels):
        number = meaning(label)
        if not isinstance(number, Decimal) or abs(number) > 1e30:
            raise InputError(
                f"with {setting('numeric', True)} every label is a number, and {quoted(label)} "
                f"is not. {option('label_column')} names another column"
            )
    return np.array([float(meaning(label)) for label in labels])


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_LISTED]) + (", …" if len(names) > _LISTED else "")


class Spellings:
    """The spelling of each label: the model's, or else the commonest in its first file."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.known = set(known)  # an old run may tell `Pos` from `pos`
        self.chosen = {meaning(label): label for label in known}

    def unify(self, reading: Reading) -> None:
        counts = Counter(example.label for example in reading.examples)
        for example in reading.examples:
            counts.update(filter(None, example.node_labels))
        changes: dict[str | None, str] = {}
        for label, _ in counts.most_common():
            chosen = self.chosen.setdefault(meaning(label), label)
            if label != chosen and label not in self.known:
                changes[label] = chosen
        if not changes:
            return
        reading.examples = [
            example._replace(
                label=changes.get(example.label, example.label),
                node_labels=tuple(changes.get(label, label) for label in example.node_labels),
            )
            for example in reading.examples
        ]
        pairs = listed(f"{old!r} as {new!r}" for old, new in changes.items())
        reading.add_note(f"labels that differ only in spelling are one label: read {pairs}")


def labels_of(examples: Sequence[Example]) -> set[str]:
    """Collect the labels of the rows, and of the nodes inside their trees."""
    labels = {example.label for example in examples}
    for example in examples:
        labels.update(filter(None, example.node_labels))
    return labels


def odd_label_warnings(examples: Sequence[Example]) -> list[str]:
    labels = {example.label for example in examples}
    if len(labels) == 1 and len(examples) > 1:
        return [
            f"Warning: every row has the single label {quoted(examples[0].label)}, and training "
            f"needs two. Is it the right column? {option('label_column')} names another."
        ]
    return _punctuation_warnings(labels)


def are_scores(examples: Sequence[Example]) -> bool:
    """Tell whether the labels are measurements, among which a near miss is not simply wrong."""
    labels = {meaning(example.label) for example in examples}
    numbers = [label for label in labels if isinstance(label, Decimal)]
    fractions = [number for number in numbers if number != number.to_integral_value()]
    seldom_repeat = len(numbers) >= _MANY_NUMBERS and 3 * len(numbers) > len(examples)
    return seldom_repeat or len(fractions) >= _MANY_FRACTIONS


def scores_advice() -> str:
    return (
        f"the labels are scores, and not classes. Give {setting('numeric', True)} to predict them "
        f"as numbers, or name another column with {option('label_column')}"
    )


def _punctuation_warnings(labels: set[str]) -> list[str]:
    """`pos.` beside `pos` is likely a slip. They stay apart, since `No.` need not be `No`."""
    by_meaning = {meaning(label): label for label in labels}
    pairs = []
    for label in sorted(labels):
        bare = meaning(label.rstrip(".,;:!?"))
        if bare != meaning(label) and bare in by_meaning:
            pairs.append(f"{quoted(label)} and {quoted(by_meaning[bare])}")
    if not pairs:
        return []
    return [
        "Warning: labels that differ only in their last punctuation are separate classes: "
        f"{listed(pairs)}. If they mean the same, spell them alike."
    ]


def unseen_label_warnings(examples: Sequence[Example], seen: Iterable[str], part: str) -> list[str]:
    """`part` says which rows these are, such as "test"."""
    known = set(seen)
    unseen = Counter(example.label for example in examples if example.label not in known)
    if not unseen:
        return []
    rows = counted(unseen.total(), f"{part} row")
    return [
        f"Warning: {rows} with a label never seen in training ({listed(map(quoted, unseen))}). "
        "Each counts as wrong, and costs the loss of the least likely label."
    ]
