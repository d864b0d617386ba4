"""Hugging Face language models, causal and masked."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from engine.errors import InputError, option, quoted
from engine.inference.edits import Edits
from engine.inference.language import Advance, CausalModel, Cut, LanguageModel, Method, Rerun
from engine.models.batch import FIRST_WORD_ID
from engine.models.sites import Site, Sites
from engine.pretrained.pieces import encode, symbols_of
from engine.pretrained.prefix_tree import prefix_trees
from engine.trees.forest import Ints

_TREE_NODES = 256
_MASKED_COPIES = 128  # in a batch
_MASKED_TOKENS = 4096  # in those


def start_token_of(tokenizer: Any) -> str | None:
    """Name the token that a text follows: the one that the tokeniser puts first, if it does."""
    encoded = encode(tokenizer, "a")
    if encoded["special_tokens_mask"][0]:
        return tokenizer.convert_ids_to_tokens(encoded["input_ids"][0])
    # Without a start token, a model saw the end of another text there in training.
    return tokenizer.bos_token or tokenizer.eos_token


class _WithTokeniser(LanguageModel):
    """A language model whose pieces are those of a Hugging Face tokeniser."""

    model: Any
    network: Any
    unit = "pieces"

    def __init__(self, model: Any, method: Method, edits: Edits) -> None:
        self.tokenizer = model.tokenizer
        unknown = self.tokenizer.unk_token_id
        if unknown not in (None, self.tokenizer.eos_token_id):  # GPT-2 has one token for both
            self.unknown_id = unknown + FIRST_WORD_ID
        super().__init__(model, method, edits)

    def _encode(self, text: str, with_special: bool) -> tuple[list[int], Any]:
        encoded = encode(self.tokenizer, text, with_special=with_special)
        if all(encoded["special_tokens_mask"]):
            raise InputError(f"the tokeniser finds nothing to read in {quoted(text)}")
        self.model.check_ids(encoded["input_ids"])
        return [number + FIRST_WORD_ID for number in encoded["input_ids"]], encoded

    def symbols(self, cut: Cut) -> list[str]:
        tokens = self.tokenizer.convert_ids_to_tokens([each - FIRST_WORD_ID for each in cut.ids])
        return symbols_of(self.tokenizer, tokens, cut.spans, cut.text)

    def site_of_lens(self, layer: int) -> tuple[Site, int]:
        last = self.network.encoder.attention_layers  # whose states have had the final norm
        return Site.STATES if layer == last else Site.LAST_BLOCK, last


class PretrainedCausalModel(_WithTokeniser, CausalModel):
    """Scores on prefix trees, and reruns as branches, wherever the model allows."""

    def find_start_token(self) -> str | None:
        return start_token_of(self.tokenizer)

    def cut(self, text: str) -> Cut:
        ids, encoded = self._encode(text, with_special=False)
        return self.with_start(text, ids, encoded["offset_mapping"])

    def score_windows(self, windows: Sequence[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        encoder = self.network.encoder
        # A tree's mask replaces the model's own, which may hide what is further back than this.
        reach = getattr(encoder.model.config, "sliding_window", None) or _TREE_NODES
        longest = min(reach, _TREE_NODES) if encoder.runs_trees else 0
        short = [number for number, window in enumerate(windows) if len(window) <= longest]
        long = [number for number, window in enumerate(windows) if len(window) > longest]
        for tree in prefix_trees([windows[number][:-1] for number in short], _TREE_NODES):
            numbers = [short[index] for index in tree.paths]
            nodes = np.concatenate(list(tree.paths.values()))
            targets = np.concatenate([windows[number][1:] for number in numbers]) - FIRST_WORD_ID
            nats = self.network.tree_surprisals(tree, nodes, targets, self.hooks)
            stops = np.cumsum([len(path) for path in tree.paths.values()])
            yield from zip(numbers, np.split(nats, stops[:-1]), strict=True)
        for index, nats in super().score_windows([windows[number] for number in long]):
            yield long[index], nats

    def run(self, ids: Ints, at: int, sites: Sites) -> tuple[np.ndarray, Rerun]:
        if not self.network.encoder.runs_branches:
            return super().run(ids, at, sites)
        logits, calls = self.network.run_noting_calls(ids, sites)
        return logits, partial(self.network.branch_logits, calls, hooks=self.hooks)


class MaskedModel(_WithTokeniser):
    """Predicts each piece from all the others: pseudo-log-likelihood (Salazar et al., 2020)."""

    is_causal = False

    def __init__(self, model: Any, method: Method, edits: Edits) -> None:
        super().__init__(model, method, edits)
        if self.tokenizer.mask_token_id is None:
            raise InputError(f"{model.name}'s tokeniser has no mask token")
        if not method.start_token:
            raise InputError(
                f"{model.name} is a masked model, and always reads its special tokens; "
                f"leave out {option('no_start_token', True)}"
            )
        self.mask_id = self.tokenizer.mask_token_id + FIRST_WORD_ID

    @cached_property
    def description(self) -> str:
        masked = "each piece masked alone, and the rest of its word in sight"
        if self.method.mask_rest_of_word:
            masked = "each piece masked with the later pieces of its word"
        cut = self.cut("a")
        special = [s for s, added in zip(self.symbols(cut), cut.is_special, strict=True) if added]
        around = f"between {' and '.join(special)}" if special else "with no start token"
        return f"pseudo-log-likelihood, {masked}; {around}"

    def cut(self, text: str) -> Cut:
        ids, encoded = self._encode(text, with_special=True)
        if self.mask_id in ids:
            raise InputError(f"a sentence with {self.tokenizer.mask_token} in it cannot be scored")
        if len(ids) > self.limit:
            raise InputError(
                f"{self.model.name} reads at most {self.limit:,} pieces, and {quoted(text)} has "
                f"{len(ids):,}; nothing is cut off for you"
            )
        is_special = list(map(bool, encoded["special_tokens_mask"]))
        return Cut(text, ids, encoded["offset_mapping"], is_special, encoded.word_ids())

    def context(self, cut: Cut, piece: int) -> tuple[Ints, int]:
        stop = piece + 1
        if self.method.mask_rest_of_word:  # after Kauf and Ivanova (2023)
            while stop < len(cut.ids) and cut.words[stop] == cut.words[piece]:
                stop += 1
        ids = np.array(cut.ids)
        ids[piece:stop] = self.mask_id
        return ids, piece

    def _surprisals(self, cuts: Sequence[Cut], advance: Advance) -> list[np.ndarray]:
        found = [np.zeros(len(cut.ids)) for cut in cuts]
        by_length = sorted(range(len(cuts)), key=lambda number: len(cuts[number].ids))
        for length, numbers in groupby(by_length, lambda number: len(cuts[number].ids)):
            wanted = [
                (number, piece)
                for number in numbers
                for piece in range(length)
                if not cuts[number].is_special[piece]
            ]
            at_once = max(1, min(_MASKED_COPIES, _MASKED_TOKENS // length))
            for first in range(0, len(wanted), at_once):
                some = wanted[first : first + at_once]
                rows = self.predict([(cuts[number], piece) for number, piece in some])
                for row, (number, piece) in zip(rows, some, strict=True):
                    found[number][piece] = -row[cuts[number].ids[piece] - FIRST_WORD_ID]
                    advance(1 / cuts[number].is_special.count(False))
        return found
