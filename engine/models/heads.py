"""From the vectors of one tree, or of two, to the scores of the labels."""

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.cells import SlotMLP


class MLPHead(nn.Module):
    def __init__(self, width: int, sides: int, hidden: int, classes: int, dropout: float) -> None:
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Linear(width * (4 if sides == 2 else 1), hidden)
        self.output = nn.Linear(hidden, classes)

    def forward(self, a: AnyTensor, b: AnyTensor = None) -> AnyTensor:
        x = a if b is None else nn.cat([a, b, a * b, (a - b).abs()], -1)
        return self.output(self.hidden(self.dropout(x)).relu())


class WorldsHead(nn.Module):
    """Compares the two sides in each slot, then asks what holds in some slot, and in how many."""

    def __init__(self, channels: int, slots: int, classes: int) -> None:
        self.channels, self.slots = channels, slots
        self.compare = SlotMLP(3 * channels, 16, 8)
        self.hidden, self.output = nn.Linear(16, 32), nn.Linear(32, classes)

    def forward(self, a: AnyTensor, b: AnyTensor) -> AnyTensor:
        a, b = (x.reshape(-1, self.channels, self.slots) for x in (a, b))
        found = self.compare(nn.cat([a, b, a * b], 1))  # (batch, 8, slots)
        pooled = nn.cat([found.amax(-1), found.mean(-1)], -1)
        return self.output(backends.of(a).elu(self.hidden(pooled)))
