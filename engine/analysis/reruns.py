"""Many forward passes that differ from a trace's in one side, run as batches.

This is all that ablation and patching know of a model: a forward pass with sites, in the two halves
`Model.run_side` and `Model.logits_from`. The side that does not change is computed only once.
"""

from collections.abc import Callable, Sequence

import numpy as np

from engine import autograd, cancellation
from engine.errors import InputError
from engine.inference.edits import Edits, Patch, hooks_for
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.batch import by_similar_length
from engine.models.encoder import Capability
from engine.models.sites import Hook, Sites
from engine.trees.forest import Ints

MAX_NODES = 1000  # of a side
MAX_NODES_WITH_ATTENTION = 250  # whose cost grows with the square
MAX_PIECES = 80  # of a pretrained model, whose every pass costs far more


def is_explainable(model: Model) -> bool:
    """Say whether it has an answer, and a forward pass that can be run again with a change."""
    has_answer = bool(model.labels) and not model.objective.writes
    return has_answer and not model.offers.isdisjoint({Capability.VECTORS, Capability.HEADS})


def check_explainable(trace: Trace) -> None:
    if trace.model.objective.writes:
        raise InputError(f"{trace.model.name} writes a sequence, and only one label is explained")
    if not is_explainable(trace.model):
        raise InputError(f"{trace.model.name} is not explained; only its attention can be shown")
    trace.model.check_answerable(trace.question)
    if any(isinstance(edit, Patch) for edit in trace.edits):
        raise InputError("an explanation compares many inputs, and a patch belongs to only one")
    if len(trace.model.labels) < 2:
        raise InputError(f"{trace.model.name} knows only one answer, so nothing can change it")
    has_attention = Capability.ATTENTION in trace.model.offers
    limit = MAX_NODES_WITH_ATTENTION if has_attention else MAX_NODES
    nodes = max(map(len, trace.question.trees or trace.question.sides))
    unit = "nodes a side" if trace.question.trees else "characters"
    if trace.question.pieces:
        nodes, limit, unit = len(trace.sides[0]), MAX_PIECES, "pieces"
    if nodes > limit:
        raise InputError(
            f"{trace.model.name} is explained on at most {limit:,} {unit}, and this has {nodes:,}"
        )


def encode_all(
    model: Model,
    sequences: Sequence[Sequence[str]],
    edits: Edits = (),
    side: int = 0,
    hook_for: Callable[[Ints], Hook] | None = None,
) -> np.ndarray:
    """Return `Model.run_side` for each sequence. `hook_for` is told which make up a batch."""
    network = model.network
    outputs = np.zeros((len(sequences), network.encoder.width), np.float32)
    lengths = np.array([len(sequence) for sequence in sequences], np.int64)
    for rows in by_similar_length(np.arange(len(sequences)), lengths):
        cancellation.check()
        batch = model.vocabulary.encode([sequences[row] for row in rows])
        hooks = hooks_for(network, edits, batch, [side] * len(rows))
        if hook_for:
            hooks.append(hook_for(rows))
        with autograd.no_grad():
            output = model.run_side(batch, Sites(hooks)).numpy()
        if outputs.shape[1] != output.shape[1]:  # a model without vectors has rows of its own kind
            outputs = np.zeros((len(sequences), output.shape[1]), np.float32)
        outputs[rows] = output
    return outputs


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


class Reruns:
    """A trace's own vectors and logits, and the means to run it again with a change."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.model = trace.model
        self.original_vectors = [
            self.encode(side, [tokens]) for side, tokens in enumerate(trace.question.sides)
        ]
        self.original_logits = self.logits({})[0]

    def encode(
        self,
        side: int,
        sequences: Sequence[Sequence[str]],
        hook_for: Callable[[Ints], Hook] | None = None,
    ) -> np.ndarray:
        """Run these sequences in the place of one side, under the trace's edits."""
        return encode_all(self.model, sequences, self.trace.edits, side, hook_for)

    def copies(self, side: int, count: int, hook_for: Callable[[Ints], Hook]) -> np.ndarray:
        """Run the side `count` times, for a hook that treats each copy differently."""
        return self.encode(side, [self.trace.question.sides[side]] * count, hook_for)

    def logits(self, replaced: dict[int, np.ndarray]) -> np.ndarray:
        """Return (runs, classes) logits in float64, with these rows for some of the sides."""
        vectors = [replaced.get(side, own) for side, own in enumerate(self.original_vectors)]
        sides = [autograd.tensor(np.array(side)) for side in np.broadcast_arrays(*vectors)]
        with autograd.no_grad():
            return self.model.logits_from(*sides).numpy().astype(float)

    @property
    def target(self) -> int:
        """Return the class of the truth or, where there is none, of the model's own answer."""
        truth = self.trace.question.truth
        labels = self.model.labels
        return labels.index(truth) if truth in labels else int(self.original_logits.argmax())
