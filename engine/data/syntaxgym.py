"""SyntaxGym's suites: items in several conditions, cut into regions, with predictions."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import msgspec

from engine.data.files import DataFile
from engine.data.syntaxgym_formulas import (
    Operation,
    Region,
    comparisons_in,
    parse_prediction,
    regions_in,
    value_of,
)
from engine.errors import InputError, quoted
from engine.trees.tree import Span


class Scored(Protocol):
    """A sentence's surprisal, word by word."""

    @property
    def spans(self) -> list[Span]: ...

    @property
    def surprisal(self) -> list[float]: ...


class Judgement(NamedTuple):
    """How a model did on an item, and the two sentences that show it."""

    is_right: bool
    good: str
    bad: str
    margin: float  # in bits, by which the comparison of those two holds
    later: tuple[bool, ...] = ()  # whether each later prediction of its suite holds


class _Region(msgspec.Struct):
    region_number: int
    content: str


class _Condition(msgspec.Struct):
    condition_name: str
    regions: list[_Region]


class _Item(msgspec.Struct):
    conditions: list[_Condition]
    item_number: int | str | None = None


class _Prediction(msgspec.Struct):
    formula: str


class _Meta(msgspec.Struct):
    name: str = ""
    metric: str = "sum"


class _Suite(msgspec.Struct):
    predictions: list[_Prediction | str]
    items: list[_Item]
    meta: _Meta = msgspec.field(default_factory=_Meta)


@dataclass(frozen=True, slots=True)
class SuiteItem:
    """One item. It is right if its suite's first prediction holds."""

    suite: str
    number: str
    conditions: tuple[str, ...]
    sentences: tuple[str, ...]  # of each condition
    regions: dict[Region, Span]  # in those
    predictions: list[Operation]

    def cell(self, column: str) -> str | None:
        """Return None, since a suite has no columns."""
        return None

    def judge(self, scores: Sequence[Scored]) -> Judgement:
        """Test each prediction. The pair is from the first one's first comparison that fails."""

        def surprisal(region: Region) -> float:
            score = scores[self.conditions.index(region.condition)]
            start, stop = self.regions[region]
            words = zip(score.spans, score.surprisal, strict=True)
            return sum(bits for (first, _), bits in words if start <= first < stop)

        comparisons = list(comparisons_in(self.predictions[0]))
        shown = next((c for c in comparisons if not value_of(c, surprisal)), comparisons[0])
        low, high = (shown.right, shown.left) if shown.sign == ">" else (shown.left, shown.right)
        margin = value_of(high, surprisal) - value_of(low, surprisal)
        # The first condition on the left is the one to be more surprising, if the sign is ">".
        first = next(regions_in(shown)).condition
        others = [each.condition for each in (*regions_in(shown.right), *regions_in(shown))]
        second = next((name for name in [*others, *self.conditions] if name != first), first)
        is_first_bad = (shown.sign == ">") == any(regions_in(shown.left))
        names = (second, first) if is_first_bad else (first, second)
        good, bad = (self.sentences[self.conditions.index(name)] for name in names)
        is_right, *later = (bool(value_of(each, surprisal)) for each in self.predictions)
        margin = -abs(margin) if shown.sign == "=" else margin
        return Judgement(is_right, good, bad, margin, tuple(later))


def is_suite(file: DataFile) -> bool:
    keys = set(re.findall(r'"(items|conditions|predictions|region_meta)"\s*:', file.text))
    return len(keys) > 1


def _read_item(suite: str, number: str, item: _Item, predictions: list[Operation]) -> SuiteItem:
    """Join each condition's regions by one space, even before a comma, as SyntaxGym does."""
    sentences: dict[str, str] = {}
    regions: dict[Region, Span] = {}
    for condition in item.conditions:
        name, text = condition.condition_name, ""
        if name in sentences:
            raise InputError(f"it has the condition {quoted(name)} twice")
        for region in sorted(condition.regions, key=lambda each: each.region_number):
            if Region(name, region.region_number) in regions:
                raise InputError(f"the condition {quoted(name)} has a region twice")
            start = len(text)
            text = f"{text} {region.content.strip()}".strip()
            regions[Region(name, region.region_number)] = start, len(text)
        if not text:
            raise InputError(f"the condition {quoted(name)} is empty")
        regions[Region(name, None)] = 0, len(text)
        sentences[name] = text
    for wanted in (region for each in predictions for region in regions_in(each)):
        if wanted.condition not in sentences:
            raise InputError(f"it has no condition {quoted(wanted.condition)}")
        if wanted not in regions:
            raise InputError(
                f"the condition {quoted(wanted.condition)} has no region {wanted.number}"
            )
    return SuiteItem(
        suite, number, tuple(sentences), tuple(sentences.values()), regions, predictions
    )


def _parse(file: DataFile) -> tuple[_Suite, list[Operation]]:
    try:
        content: Any = json.loads(file.text)
        suite = msgspec.convert(content, _Suite, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"this SyntaxGym suite is damaged: {error}") from None
    if suite.meta.metric.strip().lower() != "sum":
        raise InputError(f"its metric is {quoted(suite.meta.metric)}; Treelens takes only 'sum'")
    if not suite.predictions:
        raise InputError("it makes no prediction")
    texts = [each if isinstance(each, str) else each.formula for each in suite.predictions]
    return suite, list(map(parse_prediction, texts))


def read_suite(file: DataFile, refuse: Callable[[str, InputError], None]) -> list[SuiteItem]:
    """Read a suite's items. `refuse` is given the place of each bad one, and the cause."""
    try:
        suite, predictions = _parse(file)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    name = suite.meta.name or file.path.stem
    items = []
    for count, item in enumerate(suite.items, 1):
        number = str(count if item.item_number is None else item.item_number)
        try:
            items.append(_read_item(name, number, item, predictions))
        except InputError as error:
            refuse(f"item {number}", error)
    return items
