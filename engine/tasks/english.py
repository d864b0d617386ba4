"""English sentences, with the five grades of the Stanford Sentiment Treebank as their labels."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from engine.data.files import DataFile
from engine.data.labels import labels_of
from engine.data.reading import Reading, ReadOptions, TreeForm
from engine.errors import InputError, option, quoted
from engine.tasks.base import Sample, TreeRules
from engine.tasks.trees import TreesNotation, TreesTask

GRADES = {
    "0": "very negative",
    "1": "negative",
    "2": "neutral",
    "3": "positive",
    "4": "very positive",
}
_SIGNS = dict(zip(GRADES, ("−−", "−", "", "+", "++"), strict=True))
_ROWS_TO_JUDGE = 8  # fewer may all be negative by chance


class EnglishNotation(TreesNotation):
    valences = {label: (int(label) - 2) / 2 for label in GRADES}

    def describe(self, label: str) -> str:
        return GRADES.get(label, label)

    def badge(self, label: str) -> str:
        return _SIGNS.get(label, label)


class EnglishTask(TreesTask):
    name = "english"
    title = "English"
    asks = "How negative or positive is this sentence?"
    size_name = "words"
    fields: tuple[str, ...] = ("Text",)
    optional_fields = 0
    labels = tuple(GRADES)
    first_preset = "english"
    is_guessed = False
    suits_any_preset = False
    notation = EnglishNotation()
    samples: Sequence[Sample] = (
        Sample("Watch “not” and “but” turn it", ("The plot isn't bad, but the jokes fall flat.",)),
        Sample("The other way round", ("The jokes fall flat, but the cast is wonderful.",)),
        Sample("A negation", ("This film is not very good.",)),
        Sample("Words that it never met", ("An unputdownable, gloriously bonkers romcom!",)),
        Sample("Who has the telescope?", ("She saw the man with the telescope.",)),
        Sample("A parse of your own", ("( ( not ( very good ) ) ( but fun ) )",)),
        Sample("A tree with categories", ("(S (NP the long last act) (VP drags (ADVP badly)))",)),
        Sample(
            "A dependency tree",
            ("The/2/det cast/3/nsubj saves/0/root a/6/det dull/6/amod story/3/obj",),
        ),
    )

    def __init__(self, rules: TreeRules | None = None) -> None:
        """Whatever the training file was like, a typed tree is judged by its looks."""
        parse = rules.parse if rules else None
        super().__init__(TreeRules(form=TreeForm(is_english=True), labels=self.labels, parse=parse))

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        if not options.is_training_data:  # the bundled models are old, but were trained on no table
            options = replace(
                options, convention=msgspec.structs.replace(options.convention, rules=3)
            )
        reading = super().read_rows(file, replace(options, form=self.rules.form, sides=1))
        labels = labels_of(reading.examples)
        advice = f"to learn labels of your own, train with {option('task', 'trees')}"
        if others := sorted(labels - set(GRADES)):
            raise InputError(
                f"{file.path} has the label {quoted(others[0])}, and English has 0 to 4, "
                f"from very negative to very positive; {advice}"
            )
        is_other_scale = len(labels) > 1 and labels.isdisjoint({"3", "4"})
        if (
            is_other_scale
            and len(reading.examples) >= _ROWS_TO_JUDGE
            and not options.follows_old_rules
        ):
            raise InputError(
                f"{file.path} has only the labels {', '.join(sorted(labels))}, and in English "
                f"0 is very negative and 1 negative. If so, add a row graded 3 or 4; {advice}"
            )
        return reading


TASK = EnglishTask()
