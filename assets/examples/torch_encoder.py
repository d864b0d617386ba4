"""An encoder of your own: a small transformer in PyTorch.

treelens train --code torch_encoder.py --model own
"""

import torch
from torch import nn

LAYERS, HEADS = 2, 4


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])

    def forward(self, x, padding_mask):
        y = self.norms[0](x)
        y, weights = self.attention(y, y, y, padding_mask, average_attn_weights=False)
        x = x + y
        return x + self.feed(self.norms[1](x)), weights


class Encoder(nn.Module):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(LAYERS))
        self.register_buffer("rates", 1000 ** -torch.linspace(0, 1, width // 2))

    def forward(self, ids, padding_mask):
        """Both are (batch, time), and the mask is true at padding."""
        angles = torch.arange(ids.shape[1], device=ids.device)[:, None] * self.rates
        x = self.embedding(ids) + torch.cat([angles.sin(), angles.cos()], -1)
        states, attention = [x], []
        for block in self.blocks:
            x, weights = block(x, padding_mask)
            states.append(x)
            attention.append(weights)
        is_token = ~padding_mask[..., None]
        return {
            "vector": (x * is_token).sum(1) / is_token.sum(1),  # (batch, width)
            # These two are optional, and give the window more to show.
            "states": torch.stack(states, 1),  # (batch, layers, time, width)
            "attention": torch.stack(attention, 1),  # (batch, layers, heads, query, key)
        }
