"""The named models. Each task holds its own default settings for them."""

from pathlib import Path

from engine import nn
from engine.models.batch import FIRST_WORD_ID
from engine.models.cells import GatedCell, RuleCell, WorldsCell
from engine.models.encoders import SequenceEncoder, TreeEncoder
from engine.models.heads import MLPHead, WorldsHead
from engine.models.networks import Classifier, LanguageModel, Network
from engine.models.own_cell import load_cell
from engine.models.rules import LSTMRule, RNNRule
from engine.models.settings import Settings
from engine.models.transformer import Transformer

PRESETS = {
    "worlds": "A small cell applied in many imagined worlds; given the parse",
    "tree-rnn": "tanh of a linear map of both children; given the parse",
    "tree-lstm": "A binary Tree-LSTM; given the parse",
    "tree-gated": "A gated two-layer cell; given the parse",
    "lstm": "An LSTM along the bracketed tokens; not given the parse",
    "transformer": "Self-attention over the tokens; not given the parse",
}
TAKES_OWN_CELL = ("tree-rnn", "tree-lstm", "tree-gated")
_OPERATOR_IDS = slice(FIRST_WORD_ID + 3)  # logic's words start with not, and, or


def _cell(preset: str, settings: Settings) -> nn.Module:
    if preset == "tree-gated":
        return GatedCell(settings.width, settings.dropout)
    if preset == "tree-rnn":
        return RuleCell(RNNRule(), settings.width, settings.dropout)
    cell, half = RuleCell(LSTMRule(), settings.width, settings.dropout), settings.width // 2
    cell.bias.data[half : 3 * half] = settings.forget_bias
    return cell


def _worlds(settings: Settings, words: int, classes: int) -> Classifier:
    cell = WorldsCell(settings.channels, settings.slots)
    embedding = nn.Embedding(words, settings.channels * settings.slots, std=0.5)
    cell.start_alike_in_all_slots(embedding.weight.data, _OPERATOR_IDS)
    encoder = TreeEncoder(embedding, cell, settings.schedule, trusted=True)
    return Classifier(encoder, WorldsHead(settings.channels, settings.slots, classes), sides=2)


def build(
    preset: str, settings: Settings, words: int, classes: int, sides: int, cell: Path | None = None
) -> Network:
    """A new model on the numpy backend. No `sides` means running text."""
    if not sides:
        return LanguageModel(words, classes, settings)
    if preset == "worlds":
        return _worlds(settings, words, classes)
    encoder: TreeEncoder | Transformer
    if preset == "transformer":
        encoder = Transformer(words, settings)
    elif preset == "lstm":
        encoder = SequenceEncoder(words, settings.width)
    else:
        op = load_cell(cell, settings.width, settings.dropout) if cell else _cell(preset, settings)
        embedding = nn.Embedding(words, settings.width, std=0.3)
        encoder = TreeEncoder(embedding, op, settings.schedule, trusted=cell is None)
    head = MLPHead(settings.width, sides, settings.head_width, classes, settings.head_dropout)
    return Classifier(encoder, head, sides)
