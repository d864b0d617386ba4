"""A whole model. Copy it into engine/models, and list BAG in presets.py there."""

import numpy as np
from engine import nn
from engine.backends import take_rows
from engine.models.encoder import EDITABLE_STATES, Encoder
from engine.models.heads import HeadSettings, with_head
from engine.models.preset import Preset
from engine.models.sites import UNWATCHED, Site


class BagEncoder(Encoder):
    """A state is the sum of the word vectors so far.

    `forward` visits a site once for each layer, with all the positions. A recurrent model calls
    `sites.edit` at each step instead, and `sites.record` at the end.
    """

    offers = EDITABLE_STATES  # what most views need

    def __init__(self, words, width):
        self.width = width
        self.embedding = nn.Embedding(words, width, std=0.1)

    def plan(self, batch, sites=UNWATCHED):
        return batch.keeping(self.reads(batch.ids))  # a position is a token that it `reads`

    def forward(self, batch, sites=UNWATCHED, positions=None):
        sequences = self.embedding(batch.ids).split(batch.lengths.tolist())
        states = nn.cat([vectors.cumsum(0) for vectors in sequences])  # (positions, width)
        states = sites.visit(Site.STATES, 0, states, np.arange(len(states)))
        return take_rows(states, batch.lengths.cumsum() - 1 if positions is None else positions)


def build(settings, problem):
    return with_head(BagEncoder(problem.words, settings.width), settings, problem)


BAG = Preset("bag", "Has no tree: it adds up its words", HeadSettings, build)
