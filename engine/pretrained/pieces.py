"""English as a pretrained model reads it: cut into its own pieces, each tied to a word of ours."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.data.sentences import UNSPACED
from engine.errors import ParseError, counted
from engine.tasks import tree_reading
from engine.tasks.base import Parse, Pieces, Question, Sample, TreeRules, check_characters
from engine.tasks.english import EnglishTask
from engine.tasks.tree_reading import ReadTree
from engine.trees.escapes import as_typed
from engine.trees.tree import Span, Tree

_SPACES = str.maketrans({"Ġ": "␣", "▁": "␣", "Ċ": "↵"})  # as tokenisers spell them
_VISIBLE = str.maketrans({" ": "␣", "\xa0": "␣", "\n": "↵", "\r": "↵", "\t": "⇥"})
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_MINIMAL_PAIRS = (
    Sample(
        "A pair: agreement across an attractor",
        ("The keys to the cabinet are here.", "The keys to the cabinet is here."),
    ),
    Sample(
        "A pair: a garden path",
        (
            "As the girl read, the letter fell to the floor.",
            "As the girl read the letter fell to the floor.",
        ),
    ),
    Sample("A pair: a reflexive", ("The boys hurt themselves.", "The boys hurt himself.")),
)


class Segmented(tuple[str, ...]):
    """The pieces of two texts that are read as one sequence, with the segment id of each."""

    segments: Sequence[int]


class _Text(NamedTuple):
    """One field: its parse, what the model is to read, and where each leaf stands in that."""

    side: ReadTree
    leaves: list[int]
    sentence: str
    word_spans: list[Span]
    typed: str


def encode(tokenizer: Any, *texts: str, with_special: bool = True) -> Any:
    """Call a tokeniser on a text, or on a pair."""
    return tokenizer(
        *(text.encode(errors="replace").decode() for text in texts),  # it takes no lone surrogate
        add_special_tokens=with_special,
        return_offsets_mapping=True,
        return_special_tokens_mask=True,
        truncation=False,
    )


def symbols_of(
    tokenizer: Any, tokens: Sequence[str], spans: Sequence[Span], text: str
) -> list[str]:
    """Write pieces as text. GPT-2 spells each byte as a letter of its own, so that é is Ã©.

    The pieces of one character are numbered, as é₁ and é₂. An unknown one is ❤→[UNK].
    """
    symbols = []
    part = read_to = 0
    for token, (start, stop) in zip(tokens, spans, strict=False):
        symbol = token.translate(_SPACES)
        space = "␣" if symbol.startswith("␣") else ""
        typed = text[start:stop].strip()
        is_byte = bool(re.fullmatch("<0x..>", token))
        if token == tokenizer.unk_token and typed not in ("", token):
            symbol = f"{typed}→{token}"
        elif is_byte or not (re.sub("[␣↵]", "", symbol).isascii() or token.startswith("##")):
            decoded = tokenizer.convert_tokens_to_string([token]).removeprefix(" ")
            if "\ufffd" in decoded and "\ufffd" not in typed:
                part = part + 1 if start < read_to else 1
                decoded = typed + str(part).translate(_SUBSCRIPTS)
            symbol = space + decoded.translate(_VISIBLE) or symbol
        symbols.append(symbol)
        read_to = stop if typed else read_to
    return symbols


def _sentence(text: str, side: ReadTree, leaves: list[int]) -> tuple[str, list[Span]]:
    """Return what the model is to read, and where each leaf stands in that."""
    if side.decisions is not None:  # it was typed as plain text
        return text, [side.tree.spans[leaf] for leaf in leaves]
    words = [as_typed(side.tree.words[leaf] or "") for leaf in leaves]
    stops = np.cumsum([len(word) + 1 for word in words]) - 1
    spans = [(stop - len(word), stop) for word, stop in zip(words, stops.tolist(), strict=True)]
    return " ".join(words), spans


def _owner(piece: Span, words: np.ndarray) -> int:
    """Find the word with most of the piece's characters. A space goes with the word after it."""
    start, stop = piece
    shared = np.minimum(words[:, 1], stop) - np.maximum(words[:, 0], start)
    if shared.max() > 0:
        return int(shared.argmax())
    return min(int(np.searchsorted(words[:, 0], start)), len(words) - 1)


def _joined(first: _Text, second: _Text) -> Tree:
    """Make one tree of a pair. Its spans are in the typed texts, with a space between the two."""
    a, b = first.side.tree, second.side.tree
    shift = len(first.typed) + 1
    spans = [*a.spans, *((start + shift, stop + shift) for start, stop in b.spans)]
    return Tree((*a.words, *b.words, None), (*spans, (spans[a.root][0], spans[-1][1])))


class PiecesReader(EnglishTask):
    """Reads text for a pretrained model. Its parse is only there to hold the attention against.

    A causal model reads A and B one by one. Any other reads them as one sequence of two segments.
    """

    fields = ("A", "B")
    optional_fields = 1

    def __init__(self, tokenizer: Any, kind: str, parse: Parse, start: str | None = None) -> None:
        super().__init__(TreeRules(parse=parse))
        self.tokenizer = tokenizer
        self.kind = kind
        self.start = start
        questions = {"causal": "Which piece comes next?", "masked": "Which piece fills the gap?"}
        self.asks = questions.get(kind, "Which label does this text have?")
        if kind in questions:
            self.samples = (*_MINIMAL_PAIRS, *self.samples)

    def _encode(self, *sentences: str) -> tuple[Sequence[str], Any]:
        """Return the tokens and the tokeniser's result. A stray space at the end is left out."""
        encoded = encode(self.tokenizer, *(each.rstrip(" \t\xa0\u3000") for each in sentences))
        encoded["texts"] = encoded.sequence_ids()
        tokens = self.tokenizer.convert_ids_to_tokens(encoded["input_ids"])
        if self.start is not None:
            tokens.insert(0, self.start)
            encoded["offset_mapping"].insert(0, (0, 0))
            encoded["texts"].insert(0, None)
        if len(sentences) == 1 or "token_type_ids" not in encoded:
            return tuple(tokens), encoded
        segmented = Segmented(tokens)
        segmented.segments = encoded["token_type_ids"]
        return segmented, encoded

    def parse(self, text: str) -> _Text:  # type: ignore[override]
        check_characters(text)
        if (
            re.search(f"[{UNSPACED}]", text)
            and "\t" not in text
            and not tree_reading.has_tree(text)
        ):
            side = tree_reading.from_words(text, self.rules.parse, any_script=True)
        else:
            side = super().parse(text)
        leaves = list(filter(side.tree.is_leaf, range(len(side.tree))))
        sentence, word_spans = _sentence(text, side, leaves)
        if not self.tokens_of(sentence):
            raise ParseError("the model's tokeniser finds nothing to read here", 1)
        return _Text(side, leaves, sentence, word_spans, text)

    def _cut(self, texts: Sequence[_Text], tree: Tree) -> tuple[Sequence[str], Pieces, list[str]]:
        """Cut one sequence, whose parse is `tree`. Also say how each of its texts was read."""
        tokens, encoded = self._encode(*(text.sentence for text in texts))
        offsets = encoded["offset_mapping"]
        nodes, spans = [tree.root] * len(tokens), list(offsets)
        symbols, covered = list(tokens), [""] * len(tokens)
        readings = []
        nodes_before = characters_before = 0
        for number, text in enumerate(texts):
            own = [at for at, owner in enumerate(encoded["texts"]) if owner == number]
            own_spans = [offsets[at] for at in own]
            shown = symbols_of(self.tokenizer, [tokens[at] for at in own], own_spans, text.sentence)
            words = np.array(text.word_spans)
            read_to = 0  # one character may be cut into several pieces
            for at, (start, stop), symbol in zip(own, own_spans, shown, strict=True):
                nodes[at] = nodes_before + text.leaves[_owner((start, stop), words)]
                in_typed = start + characters_before, stop + characters_before
                spans[at] = in_typed if text.sentence == text.typed else tree.spans[nodes[at]]
                symbols[at], covered[at] = symbol, text.sentence[max(start, read_to) : stop]
                read_to = max(read_to, stop)
            nodes_before += len(text.side.tree)
            characters_before += len(text.typed) + 1
            shown = symbols if len(texts) == 1 else shown
            readings.append(f"{' '.join(shown)}  ·  {counted(len(shown), 'piece')}")
        is_special = tuple(owner is None for owner in encoded["texts"])
        pieces = Pieces(tuple(nodes), tuple(spans), is_special, tuple(symbols), tuple(covered))
        return tokens, pieces, readings

    def ask(self, parsed: Sequence[_Text]) -> Question:  # type: ignore[override]
        question = super().ask([text.side for text in parsed])
        if len(parsed) == 2 and self.kind != "causal":
            tree = _joined(*parsed)
            cuts = [self._cut(parsed, tree)]
            guessed: Sequence[float | None] | None = None
            if any(question.decisions):
                guessed = [None] * len(tree)
            question = Question((), None, question.size, trees=(tree,), decisions=(guessed,))
        else:
            cuts = [self._cut([text], text.side.tree) for text in parsed]
        has_gap = self.kind == "masked" and self.tokenizer.mask_token in cuts[0][0]
        is_pair = len(parsed) == 2 and self.kind in ("causal", "masked") and not has_gap
        return dataclasses.replace(
            question,
            sides=tuple(tokens for tokens, _, _ in cuts),
            truth=None,  # a typed grade is not among this model's answers
            readings=tuple(reading for _, _, readings in cuts for reading in readings),
            pieces=tuple(pieces for _, pieces, _ in cuts),
            minimal_pair=tuple(text.sentence for text in parsed) if is_pair else (),
        )

    def tokens_of(self, *texts: str) -> Sequence[str]:
        """Cut plain text, or a pair that is read as one sequence, with no parse."""
        return self._encode(*texts)[0]

    def with_word(self, question: Question, node: int, becomes: str) -> Question:
        """Read a question of one side again, with another word at one of its leaves."""
        start, stop = question.trees[0].spans[node]
        texts = []
        for text in question.texts:
            is_here = 0 <= start < len(text)
            texts.append(text[:start] + becomes + text[stop:] if is_here else text)
            start, stop = start - len(text) - 1, stop - len(text) - 1
        return self.read(*texts)
