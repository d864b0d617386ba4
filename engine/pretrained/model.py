"""A Hugging Face model as one more model of the English task."""

import copy
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from engine import backends
from engine.autograd import Tensor
from engine.data.datasets import Dataset, Labelled
from engine.data.examples import Example
from engine.data.reading import TreeForm
from engine.data.sentences import words_only
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, counted, is_expected, is_out_of_memory, quoted
from engine.inference.edits import Edits
from engine.inference.language import LanguageModel, Method
from engine.inference.model import Model, parse_english
from engine.models.batch import Batch
from engine.models.settings import Settings
from engine.models.sites import UNWATCHED, Sites
from engine.pretrained.language import MaskedModel, PretrainedCausalModel, start_token_of
from engine.pretrained.pieces import PiecesReader, Segmented, encode
from engine.runs.config import Config
from engine.runs.model_source import ModelSource
from engine.tasks import get_task
from engine.tasks.base import PREFERENCES, Parsed, Question
from engine.tasks.sources import Source
from engine.tasks.tree_reading import has_tree
from engine.trees.escapes import as_typed

_MAX_PIECES = 1024  # whatever the model allows: its maps grow with the square
_PIECES_LISTED = 20
_going_offline = threading.Lock()


def _parse_unless_too_long(words: Sequence[str]) -> Parsed:
    """Parse a text. One that will be refused anyway gets a chain, so that this is quick."""
    if len(words) <= 2 * _MAX_PIECES:
        return parse_english(words)
    steps: list[str | None] = [*words, *[None] * (len(words) - 1)]
    return steps, [None] * len(steps)


class PretrainedConfig(Config, frozen=True):
    max_pieces: int = 0

    @property
    def longest_input(self) -> float:
        return self.max_pieces

    @property
    def tree_form(self) -> TreeForm:
        return TreeForm(is_english=True)

    def source(self, *arguments: Any, **options: Any) -> Source:
        """Read data with its own labels, and not with the grades of the English task."""
        return replace(super().source(*arguments, **options), task=get_task("trees"))


class _PieceVocabulary(Vocabulary):
    """Hands the segment ids of pairs on to the model."""

    def encode(self, sides: Sequence[Sequence[str]]) -> Batch:
        batch = super().encode(sides)
        if not any(isinstance(side, Segmented) for side in sides):
            return batch
        segments = [s.segments if isinstance(s, Segmented) else [0] * len(s) for s in sides]
        return replace(batch, segments=np.concatenate(segments))


@dataclass(frozen=True, eq=False, repr=False)
class PretrainedModel(Model):
    """A model that reads text with a Hugging Face tokeniser, from `engine.load("hf:NAME")`."""

    tokenizer: Any = None
    kind: str = "bare"  # or "classifier", "masked" or "causal"
    start: str | None = None  # a token to put before a text, where the tokeniser puts none

    def __repr__(self) -> str:
        weights = counted(self.network.weight_count(), "weight")
        return f"<Model {self.name!r}: pretrained, {weights}>"

    @cached_property
    def reader(self) -> PiecesReader:
        return PiecesReader(self.tokenizer, self.kind, _parse_unless_too_long, self.start)

    def run_side(self, batch: Batch, sites: Sites = UNWATCHED) -> Tensor:
        """Return the logits themselves: there is one side, and the head is inside the network."""
        return self.network(batch, sites)

    def logits_from(self, *sides: Tensor) -> Tensor:
        return sides[0]

    def with_start_token(self) -> "PretrainedModel":
        """Return this model, reading each text after a start token.

        An idle head rests on the first token, so that must not be a word if heads are to be scored.
        """
        if encode(self.tokenizer, "a")["special_tokens_mask"][0]:
            return self
        start = start_token_of(self.tokenizer)
        if start is None:
            raise InputError(
                f"{self.name}'s tokeniser has no start or end token, so its habit of looking at "
                "the first word cannot be told from a relation"
            )
        return replace(self, start=start)

    @property
    def is_language_model(self) -> bool:
        return self.kind in ("causal", "masked")

    @property
    def is_causal_language_model(self) -> bool:
        return self.kind == "causal"

    def is_tested_on_pairs(self, data: Path | None, encoding: str | None) -> bool:
        """Say whether it is a language model, which has no other test."""
        return self.is_language_model

    def _as_language_model(self, method: Method, edits: Edits) -> LanguageModel:
        return (PretrainedCausalModel if self.kind == "causal" else MaskedModel)(
            self, method, edits
        )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        by_id = {number: piece for piece, number in self.tokenizer.get_vocab().items()}
        spellings = [by_id.get(number, f" {number}") for number in range(max(by_id) + 1)]
        return _PieceVocabulary(spellings, str, bracketed=False)

    @property
    def labels_listed(self) -> int | None:
        return None if self.kind == "classifier" else _PIECES_LISTED

    @property
    def provenance(self) -> str:
        return "pretrained"

    @property
    def description(self) -> str:
        return "A transformer from Hugging Face, trained by others"

    def describe(self, label: str) -> str:
        if self.kind == "classifier" or label in PREFERENCES:
            return label
        shown = label.replace("\n", "↵").strip() or "␣"
        return f"next: {shown}" if self.kind == "causal" else shown

    def spell(self, numbers: Sequence[int]) -> list[str]:
        """A character that takes several pieces goes to the last of them."""
        decode = partial(self.tokenizer.decode, clean_up_tokenization_spaces=False)
        texts = []
        before = start = 0  # whether a piece starts with a space may depend on the one before
        for stop in range(1, len(numbers) + 1):
            text = decode(numbers[before:stop])[len(decode(numbers[before:start])) :]
            if text.endswith("\ufffd") and stop < len(numbers):
                text = ""
            else:
                before, start = start, stop
            texts.append(text)
        return texts

    def check_readable(self, question: Question) -> None:
        self.check_length(question)

    def check_length(self, question: Question) -> None:
        limit, length = self.config.longest_input, max(map(len, question.sides))
        if length > limit:
            raise InputError(
                f"{self.name} reads at most {limit:,} pieces, and this has {length:,}; "
                "nothing is cut off for you"
            )
        for side in question.sides:
            self.check_ids(self.tokenizer.convert_tokens_to_ids(list(side)))

    def check_ids(self, ids: Sequence[int]) -> None:
        """Refuse a spare token of the tokeniser, as for an image, that the model lacks."""
        encoder: Any = self.network.encoder
        if max(ids, default=0) >= encoder.model.get_input_embeddings().num_embeddings:
            piece = self.tokenizer.convert_ids_to_tokens(max(ids))
            raise InputError(f"{self.name} has no vector for the token {quoted(piece)}")

    def check_answerable(self, question: Question) -> None:
        self.check_readable(question)
        if self.kind == "bare":
            raise InputError(f"{self.name} has no head that gives a text one label or one word")
        mask = self.tokenizer.mask_token
        if (
            self.kind == "masked"
            and not question.minimal_pair
            and question.sides[0].count(mask) != 1
        ):
            raise InputError(
                f"{self.name} fills a gap, so type {mask} in place of exactly one word; "
                "or give it two sentences to compare"
            )

    def check_testable(self) -> None:
        if self.kind != "classifier":
            raise InputError(f"{self.name} is no classifier, so it has no accuracy on labels")

    def unspelt_words(self, question: Question) -> list[str]:
        unknown = self.tokenizer.unk_token
        pairs = zip(question.sides[0], question.pieces[0].covered, strict=True)
        return [text for piece, text in pairs if piece == unknown and text not in ("", unknown)]

    def dataset(self, examples: Sequence[Example]) -> Dataset:
        """Cut the examples into pieces. A label is one of the model's, or the number of one."""
        by_number = {str(number): label for number, label in enumerate(self.labels)}
        known = by_number | {label: label for label in self.labels}
        in_pieces = []
        for example in examples:
            if example.label not in known:
                raise InputError(
                    f"the data has the label {quoted(example.label)}, and {self.name} answers "
                    + ", ".join(f"{label} ({n})" for n, label in list(by_number.items())[:10])
                )
            tokens = self.reader.tokens_of(*self.written(example))  # a pair is one sequence
            self.check_ids(self.tokenizer.convert_tokens_to_ids(list(tokens)))
            in_pieces.append(Example((tokens,), known[example.label], example.size))
        return Labelled(in_pieces, self.vocabulary, self.labels, 1)

    def written(self, example: Example) -> tuple[str, ...]:
        """Write a sentence as the file has it, and a tree as its words."""
        texts = []
        for side, text in zip(example.sides, example.texts, strict=True):
            texts.append(" ".join(map(as_typed, words_only(side))) if has_tree(text) else text)
        return tuple(texts)

    def moved(self, backend: str, device: str | None) -> Model:
        return self.on(device)

    def on(self, device: str | None) -> Model:
        network: Any = self.network
        found = device and backends.named("torch").find_device(device)
        if found in (None, str(network.encoder.model.device)):
            return self
        network = copy.deepcopy(network)
        network.encoder.model.to(found)
        return replace(self, network=network)


def _answers(network: Any, tokenizer: Any) -> tuple[str, ...]:
    """Return a name for each of the model's logits. No two are the same."""
    config = network.encoder.model.config
    if network.kind == "bare":
        return ()
    if network.kind == "classifier":
        names = [str(config.id2label[number]) for number in range(config.num_labels)]
    else:
        spelt = min(len(tokenizer), config.vocab_size)
        names = tokenizer.batch_decode([[number] for number in range(spelt)])
        names = [re.sub("\ufffd+", "[part of a character]", name) for name in names]
        names += [""] * (config.vocab_size - len(names))
    counts = Counter(names)
    return tuple(name if counts[name] == 1 else f"{name}#{n}" for n, name in enumerate(names))


def no_pickles(name: object) -> InputError:
    return InputError(
        f"{name} has no weights in safetensors files. Treelens loads no others, "
        "since a pickle can run code"
    )


@contextmanager
def _offline() -> Iterator[None]:
    """Keep the libraries off the network. Merely importing a model may ask the hub for kernels."""
    from huggingface_hub import constants

    with _going_offline:
        before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
        try:
            yield
        finally:
            constants.HF_HUB_OFFLINE = before


def _opened(folder: Path, address: str) -> tuple[Any, Any]:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json, so it is no Hugging Face model")
    backends.import_torch()
    from engine.pretrained import opening

    try:
        if opening.names_only_safetensors(folder):
            return opening.open_folder(folder)
    except Exception as error:  # the library raises every kind for a folder that it cannot read
        if is_out_of_memory(error):
            raise
        reason = str(error).strip().partition("\n")[0][:300]
        kind = "" if is_expected(error) else f"{type(error).__name__}: "
        raise InputError(f"{address} cannot be opened: {kind}{reason}") from error
    raise no_pickles(address)


def load_pretrained(source: ModelSource, folder: Path, address: str) -> Model:
    """Load the model in `folder`. Errors call it by its `address`."""
    with _offline():
        network, tokenizer = _opened(folder, address)
    max_pieces = int(min(network.max_pieces, tokenizer.model_max_length, _MAX_PIECES))
    config = PretrainedConfig(
        "pretrained",
        "english",
        Settings(),
        labels=_answers(network, tokenizer),
        sides=1,
        largest_size=max_pieces,
        max_pieces=max_pieces,
    )
    step = 1  # unknown, but 0 would mean untrained
    return PretrainedModel(source, config, network, step, tokenizer=tokenizer, kind=network.kind)
