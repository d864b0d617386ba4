"""Layers and optimisers. Each runs on our autograd, or on torch after `module.to("torch")`."""

from typing import Any

from engine import backends
from engine.autograd import Parameter
from engine.nn.attention import Block, MultiHeadSelfAttention
from engine.nn.layers import (
    CrossEntropyLoss,
    Dropout,
    Embedding,
    FullyConnected,
    LayerNorm,
    Linear,
    PositionalEmbedding,
    ReLU,
    Softmax,
    Tanh,
)
from engine.nn.module import Module, seeded
from engine.nn.optimisers import SGD, Adam, AdamW, clip_grad_norm_, one_cycle


def cat(tensors: list[Any], dim: int = 0) -> Any:
    """Join tensors of either backend."""
    return backends.of(tensors[0]).cat(tensors, dim)


__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Block",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "FullyConnected",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadSelfAttention",
    "Parameter",
    "PositionalEmbedding",
    "ReLU",
    "Softmax",
    "Tanh",
    "cat",
    "clip_grad_norm_",
    "one_cycle",
    "seeded",
]
