"""What people and public data sets call their columns. Each list has the likeliest name first."""

import re

# A column with one of these headings is the label, whatever the others hold.
LABELS = "goldlabel label labels entailmentjudgment entailmentlabel isduplicate".split()
# These show that a row is the header, but another column may still be the one that is meant.
LIKELY_LABELS = "relation value class target answer result sentiment category polarity".split()
FIRST_OF_PAIR = (
    "sentence1binaryparse a left premise first formulaa formula1 sentencea sentence1 question1 "
    "text1 texta sent1 s1 claim question text"
).split()
SECOND_OF_PAIR = (
    "sentence2binaryparse b right hypothesis conclusion second formulab formula2 sentenceb "
    "sentence2 question2 text2 textb sent2 s2 evidence sentence textpair"
).split()
LONE_INPUTS = "tree expression text sentence review tweet message".split()
INPUTS = "input inputs in command commands source src question prompt text sentence".split()
OUTPUTS = "output outputs out action actions target targets tgt trg translation".split()
REMARKS = "note notes remark remarks".split()
FOLDS = "fold split".split()


def simplified(heading: str) -> str:
    """Spell `Gold_Label` as `goldlabel`."""
    return re.sub(r"[\W_]", "", heading.lower())


def is_familiar(cell: str) -> bool:
    names = [*LABELS, *LIKELY_LABELS, *FIRST_OF_PAIR, *SECOND_OF_PAIR, *LONE_INPUTS, "id"]
    is_formula = cell in ("a", "b") or not re.fullmatch(r"%?[\w ]+", cell)
    return simplified(cell) in names and not is_formula


def is_id(heading: str) -> bool:
    """Tell whether it names rows, as `captionID`, `qid1` and pandas' index do."""
    ends_in_id = re.search(r"^Unnamed: |^__index|(^|[\W_]|^q)(id|ID|Id)\d?$|[a-z]I[Dd]$", heading)
    return bool(ends_in_id) or simplified(heading) in ("idx", "pairid", "no", "index", "row")


def is_numbered(cells: list[str]) -> bool:
    """Tell whether this is `0,1,2` or `,0,1,2`: pandas' header for columns that have no names."""
    numbers = cells[1:] if cells[:1] in ([""], ["Unnamed: 0"]) else cells
    return len(cells) > 1 and numbers == [str(number) for number in range(len(numbers))]
