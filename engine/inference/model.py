"""A model: a network, a way to read text, and an objective.

The modules that run a model import this one, so its methods import them only when called.
"""

import copy
import dataclasses
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from engine import nn
from engine.arguments import PathName, as_column, as_path
from engine.autograd import Tensor
from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.pairs import are_pairs_meant, holds_pairs
from engine.data.sentences import words_only
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, counted, option
from engine.inference.edits import Ablate, Edit, Edits, checked_edits
from engine.inference.language import CausalModel, LanguageModel, Method
from engine.models.batch import Batch
from engine.models.encoder import Capability
from engine.models.network import Network
from engine.models.parser import SHIFT
from engine.models.presets import PRESETS
from engine.models.sites import UNWATCHED, Sites
from engine.models.word_pieces import has_no_pieces
from engine.models.worked.equations import Equations, Line
from engine.objectives import Objective
from engine.paths import BUNDLED_MODELS
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.devices import choose_backend
from engine.runs.folder import Run
from engine.runs.model_source import ModelSource
from engine.runs.results import Results
from engine.tasks.base import Parsed, Question, Task, TreeRules

if TYPE_CHECKING:
    from engine.cancellation import Progress
    from engine.inference.minimal_pairs import PairResults
    from engine.inference.rules import Rule
    from engine.inference.surprisal import Score
    from engine.inference.trace import Trace
    from engine.inference.vectors import Nodes
    from engine.inference.verdict import Verdict


def untrained_note(name: str) -> str:
    return f"{name} is untrained: these are its weights at step 0."


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, from `engine.load` or `engine.train`.

    It has a `name`, its `labels`, the `step` at which its weights were saved, and its `config`.

        engine.load("tree-lstm").predict([("a and b", "a")])
    """

    source: ModelSource
    config: Config
    network: Network
    step: int  # 0 means untrained
    untrained: Network | None = None  # for a loaded model: fresh weights, as a control
    code: tuple[Path, ...] = ()  # the files of its own parts, as the person named them
    notes: tuple[str, ...] = ()  # that hold for all its answers

    def __repr__(self) -> str:
        weights = self.network.weight_count()
        kind = f"{self.config.preset} for {self.config.task}"
        return f"<Model {self.name!r}: {kind}, {counted(weights, 'weight')}, step {self.step:,}>"

    def predict(
        self, inputs: Iterable[str | Sequence[str]], *, edits: Edit | Iterable[Edit] = ()
    ) -> "list[Verdict]":
        """Return a verdict for each item, in order. The items run in batches.

        An item is a pair of strings or, for a model that takes one input, a string.

            verdicts = engine.load("worlds").predict([("a and b", "a"), ("a", "b")])
            verdicts[0].prediction  # "<"
        """
        from engine.inference.verdict import ask_all

        checked = checked_edits(self.network, edits)
        questions = []
        for number, item in enumerate(_items(inputs)):
            try:
                questions.append(self._read_item(item, checked))
            except InputError as error:
                raise InputError(f"item {number}: {error}") from error
        return ask_all(self, questions, checked)

    def _read_item(self, item: Any, edits: Edits) -> Question:
        if isinstance(item, str) and self.config.sides == 2:
            raise InputError(f"{self.name} takes a list of pairs, such as [(A, B)], not of strings")
        is_row = isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping | Set)
        question = self.reader.read_quickly(*_strings(item if is_row else [item]))
        self.check_sides(question)
        self.check_edits(edits, question.sides)
        return question

    def trace(self, *texts: str, edits: Edit | Iterable[Edit] = ()) -> "Trace":
        """Run the model on one input, and keep what it computed.

        A language model's trace has only the special tokens that its tokeniser adds. So GPT-2 has
        no start token here, though it has one in `score`.

        trace = engine.load("transformer").trace("not (a and b)", "not a or not b")
        trace.sides[0].attention.shape  # (8, 8, 7, 7)
        """
        from engine.inference.trace import Trace

        return Trace(self, self.reader.read(*_strings(texts)), edits)

    @overload
    def vectors(
        self, texts: str | Iterable[str], *, nodes: Literal[False] = False
    ) -> np.ndarray: ...

    @overload
    def vectors(self, texts: str | Iterable[str], *, nodes: Literal[True]) -> "list[Nodes]": ...

    def vectors(self, texts: str | Iterable[str], *, nodes: bool = False) -> Any:
        """Return the (texts, width) vectors of single inputs, even for a model of pairs.

        With `nodes`, return for each text the `vectors` of all its nodes, and their `spans`.

            engine.load("tree-rnn").vectors(["a and b", "not c"]).shape  # (2, 128)
        """
        from engine.inference import vectors

        return (vectors.every_node if nodes else vectors.roots)(self, _strings(_items(texts)))

    def score(
        self,
        texts: str | Iterable[str],
        *,
        no_start_token: bool = False,
        mask_rest_of_word: bool = False,
        edits: Edit | Iterable[Edit] = (),
        device: str | None = None,
        progress: "Progress | None" = None,
    ) -> "list[Score]":
        """Return a language model's surprisal at each word of each text, in bits.

        score = engine.load("shakespeare").score(["Thou art a fool"])[0]
        score.words, score.surprisal, score.total
        """
        from engine.inference.surprisal import checked_text, each_score

        method = Method(not no_start_token, mask_rest_of_word)
        language = self.moved("auto", device).language_model(
            method, checked_edits(self.network, edits)
        )
        checked = []
        for number, text in enumerate(_strings(_items(texts))):
            try:
                checked.append(checked_text(text))
            except InputError as error:
                raise InputError(f"item {number}: {error}") from error
        return list(each_score(language, checked, progress))

    def evaluate(
        self,
        data: PathName | None = None,
        *,
        edits: Edit | Iterable[Edit] = (),
        label_column: str | int | None = None,
        skip_bad_rows: bool = False,
        backend: str = "auto",
        device: str | None = None,
        by: str | Sequence[str] | None = None,
        predictions: PathName | None = None,
        encoding: str | None = None,
        no_start_token: bool = False,
        mask_rest_of_word: bool = False,
    ) -> dict[str, Any]:
        """Return what `treelens eval --json` prints. Its notes are logged as warnings.

        `data` is a file or a folder. Without it the examples are generated, or are the run's own.
        A language model is tested on minimal pairs.
        `by` breaks the figures down by "depth", "label" or a column of the data, or by each of a
        list of these.
        `predictions` is a file in which to write each answer.

            engine.load("tree-rnn").evaluate("pairs.tsv")["accuracy"]
        """
        from engine.inference import evaluation

        logger = logging.getLogger("treelens")
        results = self.results(
            data,
            edits,
            skip_bad_rows,
            backend,
            device,
            label_column,
            logger.info,
            by,
            predictions,
            encoding,
            Method(not no_start_token, mask_rest_of_word),
        )
        for note in results.notes:
            logger.warning("%s", evaluation.headed(note))
        return results.summary()

    def results(
        self,
        data: PathName | None = None,
        edits: Edit | Iterable[Edit] = (),
        skip_bad_rows: bool = False,
        backend: str = "auto",
        device: str | None = None,
        label_column: str | int | None = None,
        show_summary: Callable[[str], None] | None = None,
        by: str | Sequence[str] | None = None,
        predictions: PathName | None = None,
        encoding: str | None = None,
        method: Method = Method(),
        progress: "Progress | None" = None,
    ) -> "Results | PairResults":
        """Test the model as `evaluate` does, and return the results before they are summed up."""
        from engine.inference import breakdown, evaluation, minimal_pairs

        path = None if data is None else as_path(data, "data")
        checked = checked_edits(self.network, edits)
        file = None if predictions is None else as_path(predictions, "predictions")
        columns = _as_names(by)
        is_of_pairs = self.is_tested_on_pairs(path, encoding)
        minimal_pairs.check_options(is_of_pairs, method, label_column)
        if is_of_pairs:
            return minimal_pairs.evaluate_pairs(
                self.moved(backend, device),
                path,
                method,
                edits=checked,
                by=columns,
                encoding=encoding,
                skip_bad_rows=skip_bad_rows,
                predictions=file,
                progress=progress,
            )
        if columns or file:
            self.task.require("examples", "examples to group or to list")
        if file:
            breakdown.check_predictions_file(file, path or self.training_data)
        model = self.moved(backend, device)
        column = as_column(label_column)
        try:
            results = evaluation.evaluate(
                model, path, skip_bad_rows, checked, column, show_summary, columns, encoding
            )
        except InputError:
            if path and holds_pairs(path, encoding):
                self.language_model()  # it raises the error that names the real cause
            raise
        if file:
            breakdown.write_predictions(self, results, file)
        return results

    def moved(self, backend: str, device: str | None) -> "Model":
        """Return the model on a backend and a device, to score or to test many inputs."""
        backend, device = choose_backend(backend, device or "cpu")
        if backend == "numpy":
            return self
        return dataclasses.replace(self, network=copy.deepcopy(self.network).to(backend, device))

    def on(self, device: str | None) -> "Model":
        """Return the model on a device where it can be traced too. Ours are traced in numpy."""
        if device not in (None, "cpu", "auto"):
            raise InputError(
                f"{self.name} is traced on the CPU; it takes {option('device')} only to be "
                "scored or tested"
            )
        return self

    @property
    def is_language_model(self) -> bool:
        """Say whether it gives a text a probability."""
        return self.objective.causal

    @property
    def is_causal_language_model(self) -> bool:
        """Say whether it does so from left to right."""
        return self.objective.causal

    def is_tested_on_pairs(self, data: Path | None, encoding: str | None) -> bool:
        """Say whether a test on this data is of minimal pairs, and not of running text."""
        if data is None or not self.is_language_model:
            return False
        return are_pairs_meant(data, Path(self.config.data or "").suffix, encoding)

    def language_model(self, method: Method = Method(), edits: Edits = ()) -> LanguageModel:
        """Return the means to score texts with it, or raise an InputError."""
        if not self.is_language_model:
            raise InputError(
                f"{self.name} is no language model, so it gives a text no probability; "
                "try shakespeare, or hf:openai-community/gpt2"
            )
        return self._as_language_model(method, edits)

    def _as_language_model(self, method: Method, edits: Edits) -> LanguageModel:
        return CausalModel(self, method, edits)

    @property
    def run(self) -> ModelSource:
        """Return its source. `model.run.path` is the folder that it was loaded from."""
        return self.source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def all_notes(self) -> list[str]:
        """List what has to be said beside any answer or score of this model."""
        notes = list(self.notes)
        if self.step == 0:
            notes.append(untrained_note(self.name))
        return notes

    @property
    def task(self) -> Task:
        return self.config.find_task()

    @cached_property
    def reader(self) -> Task:
        """Return the task, set to read typed input as this model's training file was read."""
        convention = self.config.convention
        form = self.config.tree_form
        parse = None
        if self.network.parser and not self.source.is_bundled:
            parse = self.parse
        elif form.is_english:  # a model with no parser gets a tree to hold its attention against
            parse = parse_english
        labels = self.labels if convention.label_column else ()
        context = self.config.longest_input if self.objective.causal else math.inf
        return self.task.with_tree_rules(TreeRules(convention.style, form, labels, parse, context))

    # Analyses run the forward pass in these two halves. The sides of a pair do not meet in the
    # first, so a change to one side reruns only that side.

    def run_side(self, batch: Batch, sites: Sites = UNWATCHED) -> Tensor:
        """Return a row for each sequence: all that the answer takes from it.

        If the model offers "vectors", that is the vector which stands for the sequence.
        """
        return self.network.encode(batch, sites)

    def logits_from(self, *sides: Tensor) -> Tensor:
        """Return the (inputs, labels) logits, given the rows of `run_side` for each side."""
        return self.network.head(*sides)

    def write_logits(self, equations: Equations, names: list[str], sides: list[Tensor]) -> None:
        """Write `logits_from` out as equations, from the lines `names` to one named "logits"."""
        if hasattr(self.network.head, "write_equations"):
            self.network.head.write_equations(equations, names)
        else:
            logits = self.logits_from(*sides).numpy()[0]
            equations.add(Line("logits", f"head({', '.join(names)})", logits, tuple(names)))

    def rules(self) -> "list[Rule]":
        """Return the rule that a model of templates has for each word, the loosest first.

        print(*engine.load("scan-templates").rules(), sep="\\n")  # x twice → x x, and 12 more
        """
        from engine.inference.rules import rules_of

        return rules_of(self)

    def with_start_token(self) -> "Model":
        """Return the model whose heads are to be scored. Ours read as they were trained to."""
        return self

    def parse_all(self, sentences: Sequence[Sequence[str]]) -> list[Parsed]:
        """Parse the sentences with the model's own parser."""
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
        """Write the example as a person would type it. A model with a parser gets bare words."""
        if self.network.parser:
            return tuple(" ".join(words_only(side)) for side in example.sides)
        return self.task.notation.write_example(example)

    def unspelt_words(self, question: Question) -> list[str]:
        """List the words that cannot be made of pieces that the model knows, such as emoji."""
        words = dict.fromkeys(word for side in question.sides for word in words_only(side))
        return list(filter(has_no_pieces, words))

    def dataset(self, examples: Sequence[Example]) -> Dataset:
        return self.config.dataset(examples)

    @cached_property
    def objective(self) -> Objective:
        return self.config.objective

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    @property
    def training_data(self) -> Path | None:
        """Return the path of its training data. A bundled model comes without that."""
        return Path(self.config.data) if self.config.data and not self.source.is_bundled else None

    @property
    def labels_listed(self) -> int | None:
        """Return how many labels a verdict gives the probability of, or None for all of them."""
        return None

    @property
    def provenance(self) -> str:
        return f"after {self.step:,} steps"

    @property
    def description(self) -> str:
        """Say in one line how the model works."""
        preset = PRESETS[self.config.preset]
        if self.config.settings.attends_by_tree:
            return "Is told the tree: each token looks only at its own subtree"
        if preset.follows_tree:
            return preset.description
        _, _, how_it_works = preset.description.rpartition(": ")
        reads = self.config.reads.replace("and brackets", "and the tree's brackets")
        return f"Reads {reads}: {how_it_works[0].lower()}{how_it_works[1:]}"

    def describe(self, label: str) -> str:
        """Put one of its answers into words for people."""
        return self.task.notation.describe(label)

    def describe_briefly(self, label: str) -> str:
        """Do so in one line, even if the answer is a long sequence."""
        return self.task.notation.badge(label) if self.objective.writes else self.describe(label)

    def spell(self, numbers: Sequence[int]) -> list[str]:
        """Return the text that each of a language model's answers adds, written in a row."""
        return [self.labels[number] for number in numbers]

    @property
    def offers(self) -> frozenset[Capability]:
        """Name what its traces hold, such as "states" or "attention"."""
        return self.network.encoder.offers

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.config.vocabulary()

    def check_sides(self, question: Question) -> None:
        if len(question.sides) != self.config.sides and not question.minimal_pair:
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
        self.check_length(question)

    def check_length(self, question: Question) -> None:
        given = map(self.vocabulary.tokens, question.sides)
        if max(map(len, given)) > self.config.longest_input:
            limit = int(self.config.settings.max_positions)
            length = max(self._position_counts(question.sides))
            raise InputError(f"{self.name} reads at most {limit:,} tokens, not {length:,}")

    def check_answerable(self, question: Question) -> None:
        """Raise an InputError if it has no answer, though it may have attention to show."""
        self.check_readable(question)

    def check_testable(self) -> None:
        """Raise an InputError if it cannot be tested on labelled data."""

    def check_edits(self, edits: Edits, sides: Sequence[Sequence[str]]) -> None:
        """Raise an InputError if an edit lies outside the input with these sides."""
        if (
            self.is_language_model
            and len(sides) == 2
            and not all(isinstance(each, Ablate) for each in edits)
        ):
            raise InputError("a patch belongs to one text, so trace that text alone")
        if edits and len(sides) == self.config.sides:  # or the input gets no answer anyway
            counts = self._position_counts(sides)
            for edit in edits:
                edit.check_input(self.network, counts)

    def _position_counts(self, sides: Sequence[Sequence[str]]) -> list[int]:
        return self.network.encoder.position_counts(self.vocabulary.encode(sides)).tolist()


def _items(inputs: Any) -> Iterable[Any]:
    if isinstance(inputs, str):
        return [inputs]
    if hasattr(inputs, "itertuples"):  # a pandas table would give its headings, not its rows
        return inputs.itertuples(index=False)
    if not isinstance(inputs, Iterable) or isinstance(inputs, Mapping | Set):
        raise InputError(f"this takes a list of inputs, not {type(inputs).__name__}")
    return inputs


def _strings(texts: Iterable[Any]) -> list[str]:
    strings = []
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"an input is a string, not {type(text).__name__}: {text!r:.60}")
        strings.append(str(text))  # numpy has strings of its own
    return strings


def _as_names(by: Any) -> list[str]:
    if by is None:
        return []
    names = by if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f'by is one name, such as "depth", or a list of names, not {by!r:.60}')
    return list(dict.fromkeys(names))


@cache
def bundled_parser() -> Model:
    run = Run(BUNDLED_MODELS / "english")
    config = run.config()
    with nn.seeded(0):
        network = config.build().eval()
    network.load_state_dict(storage.read_tensors(run.model_file)[0])
    return Model(run, config, network, config.settings.steps)


@lru_cache(maxsize=4)  # several models are asked about the same sentence
def _parsed(words: tuple[str, ...]) -> Parsed:
    return bundled_parser().parse(words)


def parse_english(words: Sequence[str]) -> Parsed:
    """Parse a sentence with the bundled parser."""
    return _parsed(tuple(words))
