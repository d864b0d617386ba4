"""A cell of your own: treelens train --model tree-rnn --code highway_cell.py"""

from engine import nn


class Cell(nn.Module):
    """Mixes a new candidate with the mean of the children."""

    def __init__(self, hidden_size, dropout=0.0):
        self.candidate = nn.Linear(2 * hidden_size, hidden_size)
        self.gate = nn.Linear(2 * hidden_size, hidden_size)
        self.dropout = nn.Dropout(dropout)

    def gates(self, left, right):  # optional: the Stack tab shows these
        return {"new": self.gate(nn.cat([left, right], -1)).sigmoid()}

    def forward(self, left, right):
        new = self.gates(left, right)["new"]
        candidate = self.candidate(nn.cat([left, right], -1)).tanh()
        return self.dropout(new * candidate + (1 - new) * (left + right) / 2)
