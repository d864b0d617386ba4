"""Whole models. Each plans a batch with numpy, then scores the plan on its backend."""

from typing import Any

import numpy as np

from engine import nn
from engine.backends import AnyTensor
from engine.models.batch import Batch
from engine.models.encoders import SequenceEncoder, TreeEncoder
from engine.models.settings import Settings
from engine.models.transformer import Transformer
from engine.trees.forest import Ints


class Classifier(nn.Module):
    """One encoder for each side, and a head."""

    def __init__(self, encoder: TreeEncoder | Transformer, head: nn.Module, sides: int) -> None:
        self.encoder, self.head, self.sides = encoder, head, sides

    @property
    def follows_tree(self) -> bool:
        encoder = self.encoder
        return isinstance(encoder, TreeEncoder) and not isinstance(encoder, SequenceEncoder)

    def plan(self, batch: Batch) -> Any:
        return self.encoder.plan(batch)

    def decide(self, vectors: AnyTensor) -> AnyTensor:
        return self.head(*(vectors[side :: self.sides] for side in range(self.sides)))

    def forward(self, plan: Any, **options: Any) -> AnyTensor:
        return self.decide(self.encoder(plan, **options))

    def lesson(self, batch: Batch, plan: Any) -> tuple[AnyTensor, Ints]:
        """Scores and true labels to learn from: of every labelled node, where there are such."""
        if batch.node_labels is None or not self.follows_tree:
            return self(plan), batch.labels
        labelled = np.flatnonzero(batch.node_labels >= 0)
        return self.head(self.encoder(plan, plan.rows[labelled])), batch.node_labels[labelled]


class LanguageModel(nn.Module):
    """Scores the next character after every position of equally long passages."""

    follows_tree = False

    def __init__(self, words: int, classes: int, settings: Settings) -> None:
        self.encoder = Transformer(words, settings, causal=True)
        self.head = nn.Linear(settings.width, classes)

    def plan(self, batch: Batch) -> Ints:
        return batch.ids.reshape(len(batch.lengths), -1)

    def decide(self, vectors: AnyTensor) -> AnyTensor:
        return self.head(vectors)

    def forward(self, plan: Ints, **options: Any) -> AnyTensor:
        return self.head(self.encoder.run(plan, **options).states.reshape(plan.size, -1))

    def lesson(self, batch: Batch, plan: Ints) -> tuple[AnyTensor, Ints]:
        return self(plan), batch.labels


Network = Classifier | LanguageModel
