"""Decides when a stack reduces, if no parse is given. It is a learned table of actions by word."""

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.data.batch import Batch
from engine.nn.module import weights
from engine.trees.forest import Forest, Ints, read_forest

ACTIONS = 3  # after its shift, a token reduces 0, 1 or 2 times
# These numbers must move by whole units, which would take an optimiser many small steps.
_LOGIT_GAIN = 16.0
_LOSS_GAIN = 4.0
_REDUCE = -1  # the closing bracket of the sequences that `forest` writes
_NO_ID = -2  # they have no opening one


class Controller(nn.Module):
    """Holds a table for each of the `Scouts`, and follows the one whose scout has the least loss.

    A bracket is a word like any other. Only the tokens in `parse_ids` are kept from it. The words
    in `alike` share one row, so that a variable that training never showed is parsed as the rest.
    """

    def __init__(
        self, tables: int, words: int, parse_ids: tuple[int, ...], alike: tuple[int, ...] = ()
    ) -> None:
        self.logits = weights(tables, words, ACTIONS)  # zero: no word prefers any action
        self.losses = weights(tables)
        self.parse_ids = parse_ids
        self.rows = np.array([alike[0] if word in alike else word for word in range(words)])

    def reads(self, ids: Ints) -> np.ndarray:
        return ~np.isin(ids, self.parse_ids)

    @property
    def best_table(self) -> int:
        return int(backends.to_numpy(self.losses).argmin())

    def probabilities(self) -> AnyTensor:
        """(tables, words, ACTIONS)"""
        logits = self.logits[:, self.rows] * _LOGIT_GAIN
        return logits.softmax(-1)

    def likeliest(self) -> Ints:
        """(tables, words): the likeliest number of reduces after each word."""
        return backends.to_numpy(self.logits)[:, self.rows].argmax(-1)

    def choices(self) -> AnyTensor:
        """As `probabilities`, but one-hot: all of it goes to each word's likeliest action."""
        one_hot = np.eye(ACTIONS, dtype=np.float32)[self.likeliest()]
        return backends.of(self.logits).constant(one_hot, self.logits)

    def tracking_error(self, losses: list[float]) -> AnyTensor:
        """Minimising this keeps `self.losses` near each table's recent loss, less the mean of all.

        As weights they are saved, resumed and shared between processes with all the others.
        """
        ops = backends.of(self.losses)
        centred = np.array(losses, np.float32) - np.float32(np.mean(losses))
        error = self.losses * _LOSS_GAIN - ops.constant(centred, self.losses)
        return (error * error).mean()

    def forest(self, batch: Batch) -> Forest:
        """Each token takes its likeliest action, as far as the stack allows.

        Whatever is left on the stack at the end is reduced to one tree.
        """
        reduces_of_word = self.likeliest()[self.best_table].tolist()
        batch = batch.keeping(self.reads(batch.ids))
        ids = batch.ids.tolist()
        steps = []
        for start, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
            depth = 0
            for word in ids[start : start + length]:
                reduces = min(reduces_of_word[word], depth)
                steps.append(word)
                steps += [_REDUCE] * reduces
                depth += 1 - reduces
            steps += [_REDUCE] * (depth - 1)
        return read_forest(np.array(steps), 2 * batch.lengths - 1, parens=(_NO_ID, _REDUCE))
