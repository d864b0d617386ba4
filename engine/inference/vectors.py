"""The vectors of many inputs at once: of each whole input, or of every node."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine import autograd, backends, cancellation
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Side
from engine.models.batch import Batch, by_similar_length
from engine.models.encoder import Capability
from engine.models.network import Network
from engine.models.sites import Hook, Site, Sites
from engine.tasks.base import Question
from engine.trees.forest import Ints


class Nodes(NamedTuple):
    """One input's last layer of `Side.states`, and its `Side.spans`."""

    vectors: np.ndarray  # (nodes, width)
    spans: Ints  # (nodes, 2): `text[start:stop]` is what was typed for each


def _questions(model: Model, texts: Sequence[str], with_trees: bool) -> list[Question]:
    questions = []
    for number, text in enumerate(texts):
        try:
            question = model.reader.read_alone(text, with_trees)
            model.check_variables(question)
            model.check_length(question)
            if question.unread:
                limit = len(question.sides[0])
                raise InputError(f"{model.name} reads at most {limit:,} characters")
        except InputError as error:
            raise InputError(f"item {number}: {error}") from error
        questions.append(question)
    return questions


def _last_layer(network: Network, batch: Batch, positions: Ints, total: int) -> np.ndarray:
    """Give these positions' states as a trace has them, which is before any final norm."""
    encoder = network.encoder
    seen: list[tuple[Ints, np.ndarray]] = []

    def note(states: AnyTensor, places: Ints) -> AnyTensor:
        seen.append((places[places >= 0], backends.to_numpy(states)[places >= 0]))
        return states

    has_layers = encoder.state_layers > 1  # otherwise a hook would only keep it from a fast path
    sites = Sites([Hook(Site.STATES, encoder.state_layers - 1, note)] if has_layers else [])
    outputs = network.encode(batch, sites, positions).numpy()
    if not seen:
        return outputs
    states = np.empty((total, encoder.width), outputs.dtype)
    for places, values in seen:
        states[places] = values
    return states[positions]


def _pieces(array: np.ndarray, ends: Ints) -> list[np.ndarray]:
    """Cut it as `np.split` does, in a fraction of the time."""
    return [array[start:stop] for start, stop in itertools.pairwise([0, *ends.tolist()])]


def _encoded(model: Model, sides: Sequence[Sequence[str]], nodes: bool) -> list[np.ndarray]:
    """Give each side's vector, or its (positions, width) states."""
    network = model.network.eval()
    encoder = network.encoder
    found: dict[int, np.ndarray] = {}
    for rows in by_similar_length(np.arange(len(sides)), np.array(list(map(len, sides)), int)):
        cancellation.check()
        batch = model.vocabulary.encode([sides[row] for row in rows])
        ends = np.cumsum(encoder.position_counts(batch))
        with autograd.no_grad():
            if nodes:
                states = _last_layer(network, batch, np.arange(ends[-1]), ends[-1])
                of_each = _pieces(states, ends)
            elif encoder.pools or encoder.state_layers == 1:
                of_each = list(network.encode(batch).numpy())
            else:
                of_each = list(_last_layer(network, batch, ends - 1, ends[-1]))
        found.update(zip(rows.tolist(), of_each, strict=True))
    return [found[row] for row in range(len(sides))]


def vectors_of(model: Model, sides: Sequence[Sequence[str]]) -> np.ndarray:
    """Give the (sides, width) vectors of sides that have been read already."""
    if Capability.VECTORS not in model.offers:
        advice = "; nodes=True gives its states" if Capability.STATES in model.offers else ""
        raise InputError(f"{model.name} makes no one vector of an input{advice}")
    return np.array(_encoded(model, sides, nodes=False)).reshape(-1, model.network.encoder.width)


def roots(model: Model, texts: Sequence[str]) -> np.ndarray:
    return vectors_of(model, [each.sides[0] for each in _questions(model, texts, False)])


def every_node(model: Model, texts: Sequence[str]) -> list[Nodes]:
    if Capability.STATES not in model.offers:
        raise InputError(f"{model.name} returns no states")
    # A model that is told the tree has its positions at that tree's own tokens.
    is_told = not model.config.reads_as_written and Capability.FOUND_TREE not in model.offers
    of_tokens = model.reader.token_spans(texts) if is_told else None
    questions = _questions(model, texts, with_trees=of_tokens is None)
    sides = [question.sides[0] for question in questions]
    states = _encoded(model, sides, nodes=True)
    if of_tokens is None:
        spans = [Side(model, question, 0, ()).spans for question in questions]
    else:
        is_read = model.network.encoder.reads(model.vocabulary.encode(sides).ids)
        spans = _pieces(of_tokens[is_read], np.cumsum(list(map(len, states))))
    return list(map(Nodes, states, spans))
