import torch


class Encoder(torch.nn.Module):
    name = "bag"

    def __init__(self, vocabulary_size, width, scale=1):
        super().__init__()
        self.embedding = torch.nn.Embedding(vocabulary_size, width)
        self.scale = scale

    def forward(self, ids, padding_mask):
        return self.scale * self.embedding(ids).masked_fill(padding_mask[..., None], 0).sum(1)
