"""What people and public data sets call their columns. Each list has the likeliest name first."""

import re
from collections.abc import Sequence

from engine.data.delimited import Cells

_LABELS_FORMAT_1 = (
    "label goldlabel relation entailmentjudgment value class target answer result sentiment "
    "category polarity"
).split()
_LABELS = [*_LABELS_FORMAT_1, "entailmentlabel", "isduplicate", "labels"]
# Beside one of these, a column of another name is no rival.
PLAINLY_LABELS = "label labels goldlabel entailmentjudgment entailmentlabel isduplicate".split()

# Of a pair's first input, and of its second.
INPUTS = (
    "sentence1binaryparse a left premise first formulaa formula1 sentencea tree expression".split(),
    "sentence2binaryparse b right hypothesis conclusion second formulab formula2 sentenceb".split(),
)
SENTENCES = (
    [*INPUTS[0], *"sentence1 question1 text1 texta sent1 s1".split()],
    [*INPUTS[1], *"sentence2 question2 text2 textb sent2 s2".split()],
)
LONE_TEXTS = "text sentence review tweet message".split()  # no other column is its pair
BOOKKEEPING = "id pairid no index row fold split depth size length note notes comment".split()


def labels(format_1: bool) -> list[str]:
    return _LABELS_FORMAT_1 if format_1 else _LABELS


def simplified(heading: str) -> str:
    """`Gold_Label` as `goldlabel`."""
    return re.sub(r"[\W_]", "", heading.lower())


def find(header: Cells, names: Sequence[str]) -> int | None:
    """The column that has the likeliest of these names."""
    headings = [simplified(cell) for cell in header]
    for name in names:
        if name in headings:
            return headings.index(name)
    return None


def is_numbered(cells: Cells) -> bool:
    """`0,1,2` or, after an index, `,0,1,2`: pandas' header for columns that have no names."""
    numbers = cells[1:] if cells[:1] in ([""], ["Unnamed: 0"]) else cells
    return len(cells) > 1 and numbers == [str(number) for number in range(len(numbers))]


def is_identifier(heading: str) -> bool:
    """Such as `captionID`, `qid1` or pandas' unnamed index."""
    return bool(re.search(r"^$|^Unnamed: |^idx$|(^|[\W_]|^q)(id|ID|Id)\d?$|[a-z]I[Dd]$", heading))
