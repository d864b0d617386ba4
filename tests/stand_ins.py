"""Stand-ins for encoders that the views must draw without knowing them."""

import dataclasses

import numpy as np

from engine.data.batch import CLOSE_ID, OPEN_ID
from engine.models.encoder import Offer
from engine.models.network import Network
from engine.models.tree import TreeEncoder
from engine.trees.forest import read_forest
from tests.support import bundled

_REDUCE = -2


class OwnTree(TreeEncoder):
    """Shifts every token. Then it reduces never at "(", once at a word and twice at ")"."""

    def reads(self, ids):
        return np.ones(len(ids), bool)

    def forest(self, batch):
        steps = []
        for ids in np.split(batch.ids, batch.starts[1:]):
            depth = 0
            for token in ids.tolist():
                reduces = min(depth, {OPEN_ID: 0, CLOSE_ID: 2}.get(token, 1))
                steps += [token, *[_REDUCE] * reduces]
                depth += 1 - reduces
        return read_forest(np.array(steps), 2 * batch.lengths - 1, (-3, _REDUCE))


def with_own_tree():
    model = bundled("tree-gated")

    def changed(network):
        encoder = OwnTree(network.encoder.embedding, network.encoder.op, "level")
        encoder.offers |= {Offer.OWN_TREE}
        return Network(encoder, network.head, network.sides).eval()

    return dataclasses.replace(
        model, network=changed(model.network), untrained=changed(model.untrained)
    )


def reading_opening_brackets():
    model = bundled("transformer")
    model.network.encoder.reads = lambda ids: np.ones(len(ids), bool)
    return model
