"""Treelens without its window: autograd, layers, tree models, tasks and training."""

__version__ = "1.0.0"
