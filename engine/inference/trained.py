"""A run's weights in a network, with all that is needed to feed it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from engine import nn
from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.sentences import words_only
from engine.data.vocabulary import Vocabulary
from engine.data.word_pieces import has_no_pieces
from engine.errors import InputError
from engine.inference.edits import Edits
from engine.models.encoder import Offer
from engine.models.network import Network
from engine.models.parser import SHIFT
from engine.models.presets import PRESETS, TREE_PRESETS
from engine.paths import BUNDLED_MODELS
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.tasks.base import Parsed, Question, Task, TreeRules


def untrained_note(name: str) -> str:
    return f"{name} is untrained: these are its weights at step 0."


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """What the functions of this package take as a model.

    The public `Model` is a subclass that calls those functions, which is why they cannot import it.
    """

    run: Run
    config: Config
    network: Network
    step: int  # 0 means untrained
    untrained: Network | None = None  # for a loaded model: fresh weights, as a control
    code: tuple[Path, ...] = ()  # the files of its own parts, as the person named them
    notes: tuple[str, ...] = ()  # that hold for all its answers

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def all_notes(self) -> list[str]:
        """What has to be said beside any answer or score of this model."""
        notes = list(self.notes)
        if self.step == 0:
            notes.append(untrained_note(self.name))
        return notes

    @property
    def task(self) -> Task:
        return self.config.find_task()

    @cached_property
    def reader(self) -> Task:
        """The task, set to read typed input as this model's training file was read."""
        convention = self.config.convention
        form = self.config.tree_form
        parse = None
        if self.network.parser and not self.run.is_bundled:
            parse = self.parse
        elif form.is_english:  # a model with no parser gets a tree to hold its attention against
            parse = parse_english
        labels = self.labels if convention.label_column else ()
        return self.task.with_tree_rules(TreeRules(convention.style, form, labels, parse))

    def parse_all(self, sentences: Sequence[Sequence[str]]) -> list[Parsed]:
        """With its own parser."""
        assert self.network.parser
        self.network.eval()
        parses = self.network.parser.parse(self.vocabulary.encode(sentences))
        found = []
        for sentence, steps in zip(sentences, parses, strict=True):
            words = iter(sentence)
            tree = [next(words) if action == SHIFT else None for action, _ in steps]
            found.append((tree, [probability for _, probability in steps]))
        return found

    def parse(self, words: Sequence[str]) -> Parsed:
        return self.parse_all([words])[0]

    def written(self, example: Example) -> tuple[str, ...]:
        """As a person would type it. A model with a parser is tested on the bare words."""
        if self.network.parser:
            return tuple(" ".join(words_only(side)) for side in example.sides)
        return self.task.notation.write_example(example)

    def unspelt_words(self, question: Question) -> list[str]:
        """The words that cannot be made of any pieces that the model knows, such as emoji."""
        words = dict.fromkeys(word for side in question.sides for word in words_only(side))
        return list(filter(has_no_pieces, words))

    def dataset(self, examples: Sequence[Example]) -> Dataset:
        return self.config.dataset(examples)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    @property
    def own_data(self) -> Path | None:
        """What it was trained on. A bundled model comes without that."""
        return Path(self.config.data) if self.config.data and not self.run.is_bundled else None

    @property
    def labels_listed(self) -> int | None:
        """How many labels a verdict gives the probability of; None for all of them."""
        return None

    @property
    def provenance(self) -> str:
        return f"after {self.step:,} steps"

    @property
    def description(self) -> str:
        """How it works, in a line."""
        preset = PRESETS[self.config.preset]
        if self.config.settings.attends_by_tree:
            return "Is told the tree: each token looks only at its own subtree"
        if preset in TREE_PRESETS:
            return preset.description
        _, _, how_it_works = preset.description.rpartition(": ")
        return f"Reads {self.config.reads}: {how_it_works}"

    def describe(self, label: str) -> str:
        """One of its answers, for people."""
        return self.task.notation.describe(label)

    @property
    def offers(self) -> frozenset[Offer]:
        """What its traces hold, such as "states" or "attention"."""
        return self.network.encoder.offers

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.config.vocabulary()

    def check_sides(self, question: Question) -> None:
        if len(question.sides) != self.config.sides:
            raise InputError(
                f"{self.name} takes {self.config.sides} input(s), not {len(question.sides)}"
            )

    def check_variables(self, question: Question) -> None:
        if question.variables > (known := len(self.config.variables)):
            count = "six" if known == 6 else known
            raise InputError(
                f"{self.name} knows {count} variables, and this input has {question.variables}"
            )

    def check_readable(self, question: Question) -> None:
        """Raise an InputError that says why, if the model cannot read the question."""
        self.check_variables(question)
        self.check_sides(question)
        given = map(self.vocabulary.tokens, question.sides)
        if max(map(len, given)) > self.config.longest_input:
            limit = int(self.config.settings.most_positions)
            length = max(self._position_counts(question.sides))
            raise InputError(f"{self.name} reads at most {limit:,} tokens, not {length:,}")

    def check_answerable(self, question: Question) -> None:
        """Raise an InputError if it has no answer, though it may have attention to show."""
        self.check_readable(question)

    def check_testable(self) -> None:
        """Raise an InputError if it cannot be tested on labelled data."""

    def check_edits(self, edits: Edits, sides: Sequence[Sequence[str]]) -> None:
        """Raise an InputError if an edit lies outside the input with these sides."""
        if edits and len(sides) == self.config.sides:  # or the input gets no answer anyway
            counts = self._position_counts(sides)
            for edit in edits:
                edit.check_input(self.network, counts)

    def _position_counts(self, sides: Sequence[Sequence[str]]) -> list[int]:
        return self.network.encoder.position_counts(self.vocabulary.encode(sides)).tolist()


@cache
def bundled_parser() -> Trained:
    run = Run(BUNDLED_MODELS / "english")
    config = run.config()
    with nn.seeded(0):
        network = config.build().eval()
    network.load_state_dict(storage.read_tensors(run.model_file)[0])
    return Trained(run, config, network, config.settings.steps)


@lru_cache(maxsize=4)  # several models are asked about the same sentence
def _parsed(words: tuple[str, ...]) -> Parsed:
    return bundled_parser().parse(words)


def parse_english(words: Sequence[str]) -> Parsed:
    """With the bundled parser."""
    return _parsed(tuple(words))
