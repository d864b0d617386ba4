"""An encoder of your own: a small transformer in PyTorch.

treelens train --code torch_encoder.py --model own --set layers=2,3
"""

import torch
from torch import nn

REACH = 5  # tokens that are further apart than this all count as equally far


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.distances = nn.Parameter(0.2 * torch.randn(heads, 2 * REACH + 1))
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])

    def forward(self, x, padding_mask):
        # Each head learns how much it likes each distance. The factor makes it learn that quickly.
        time = torch.arange(x.shape[1], device=x.device)
        liking = 10 * self.distances[:, (time - time[:, None]).clamp(-REACH, REACH) + REACH]
        bias = liking.masked_fill(padding_mask[:, None, None], -torch.inf).flatten(0, 1)
        y = self.norms[0](x)
        y, weights = self.attention(y, y, y, attn_mask=bias, average_attn_weights=False)
        x = x + y
        return x + self.feed(self.norms[1](x)), weights


class Encoder(nn.Module):
    name = "mini-transformer"  # optional: what --model and a report call it

    def __init__(self, vocabulary_size, width, layers=3, heads=4):  # the last two are settings
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def sites(self):
        """Optional: their outputs are the states, which can be patched and have gradients."""
        return [self.embedding, *self.blocks]

    def forward(self, ids, padding_mask):
        """Both are (batch, time), and the mask is true at padding."""
        x = self.embedding(ids)
        attention = []
        for block in self.blocks:
            x, weights = block(x, padding_mask)
            attention.append(weights)
        return {
            "vector": self.norm(x[:, 0]),  # (batch, width)
            "attention": attention,  # optional: for each layer, (batch, heads, query, key)
        }
