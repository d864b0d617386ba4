"""English as a pretrained model reads it: cut into its own pieces, each tied to a word of ours."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.errors import ParseError, counted
from engine.tasks.base import Parse, Pieces, Question, TreeRules
from engine.tasks.english import EnglishTask
from engine.tasks.tree_reading import ReadTree
from engine.trees.escapes import as_typed
from engine.trees.tree import Span

_SPACES = str.maketrans({"Ġ": "␣", "▁": "␣", "Ċ": "↵"})  # as tokenisers spell them


class _Cut(NamedTuple):
    side: ReadTree
    tokens: tuple[str, ...]
    pieces: Pieces


def _sentence(text: str, side: ReadTree, leaves: list[int]) -> tuple[str, list[Span]]:
    """What the model is to read, and where each leaf stands in that."""
    if side.decisions is not None:  # it was typed as plain text
        return text, [side.tree.spans[leaf] for leaf in leaves]
    words = [as_typed(side.tree.words[leaf] or "") for leaf in leaves]
    stops = np.cumsum([len(word) + 1 for word in words]) - 1
    spans = [(stop - len(word), stop) for word, stop in zip(words, stops.tolist(), strict=True)]
    return " ".join(words), spans


def _owner(piece: Span, words: np.ndarray) -> int:
    """The word that has most of the piece's characters. A space goes with the word after it."""
    start, stop = piece
    shared = np.minimum(words[:, 1], stop) - np.maximum(words[:, 0], start)
    if shared.max() > 0:
        return int(shared.argmax())
    return min(int(np.searchsorted(words[:, 0], start)), len(words) - 1)


class PiecesReader(EnglishTask):
    """The parse is only there to hold the attention against. The model never sees it."""

    def __init__(self, tokenizer: Any, parse: Parse, start_id: int | None = None) -> None:
        super().__init__(TreeRules(parse=parse))
        self.tokenizer = tokenizer
        self.start_id = start_id

    def _encode(self, text: str) -> Any:
        text = text.encode(errors="replace").decode()  # the library takes no lone surrogate
        encoded = self.tokenizer(
            text, return_offsets_mapping=True, return_special_tokens_mask=True, truncation=False
        )
        if self.start_id is not None:
            encoded["input_ids"].insert(0, self.start_id)
            encoded["offset_mapping"].insert(0, (0, 0))
            encoded["special_tokens_mask"].insert(0, 1)
        return encoded

    def _symbol(self, token: str) -> str:
        """GPT-2 and RoBERTa spell each byte as a character, so that é is Ã©."""
        spelt = token.translate(_SPACES)
        space = "␣" if spelt.startswith("␣") else ""
        if spelt.removeprefix(space).isascii() or token.startswith("##"):
            return spelt
        text = self.tokenizer.convert_tokens_to_string([token]).strip()
        return space + text if text else spelt

    def parse(self, text: str) -> _Cut:  # type: ignore[override]
        side = super().parse(text)
        tree = side.tree
        leaves = list(filter(tree.is_leaf, range(len(tree))))
        sentence, word_spans = _sentence(text, side, leaves)
        encoded = self._encode(sentence)
        tokens = self.tokenizer.convert_ids_to_tokens(encoded["input_ids"])
        if not tokens:
            raise ParseError("the model's tokeniser finds nothing to read here", 1)
        words = np.array(word_spans)
        is_special = tuple(map(bool, encoded["special_tokens_mask"]))
        nodes, spans, covered = [], [], []
        read_to = 0  # one character may be cut into several pieces
        for (start, stop), special in zip(encoded["offset_mapping"], is_special, strict=True):
            node = tree.root if special else leaves[_owner((start, stop), words)]
            nodes.append(node)
            spans.append((start, stop) if special or sentence == text else tree.spans[node])
            covered.append(sentence[max(start, read_to) : stop])
            read_to = max(read_to, stop)
        symbols = tuple(map(self._symbol, tokens))
        pieces = Pieces(tuple(nodes), tuple(spans), is_special, symbols, tuple(covered))
        return _Cut(side, tuple(tokens), pieces)

    def ask(self, parsed: Sequence[_Cut]) -> Question:  # type: ignore[override]
        (cut,) = parsed
        question = super().ask([cut.side])
        return dataclasses.replace(
            question,
            sides=(cut.tokens,),
            truth=None,  # a typed grade is not among this model's answers
            readings=(f"{' '.join(cut.pieces.symbols)}  ·  {counted(len(cut.tokens), 'piece')}",),
            pieces=cut.pieces,
        )

    def tokens_of(self, text: str) -> tuple[str, ...]:
        """Of plain text, with no parse."""
        return tuple(self.tokenizer.convert_ids_to_tokens(self._encode(text)["input_ids"]))
