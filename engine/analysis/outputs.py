"""An output beside the true one: where they part, and the walk that SCAN's actions make."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from engine.inference.model import Model
from engine.inference.verdict import ask_all

# SCAN names its actions and no more. On our grid, each turns left so often and then moves so far.
_ACTIONS = {
    "I_WALK": (0, 1),
    "I_RUN": (0, 2),
    "I_JUMP": (0, 1),
    "I_LOOK": (0, 0),
    "I_TURN_LEFT": (1, 0),
    "I_TURN_RIGHT": (-1, 0),
}


def first_difference(output: Sequence[str], truth: Sequence[str]) -> int | None:
    """Find the first place at which they differ, which may be where one of them has ended."""
    pairs = enumerate(itertools.zip_longest(output, truth))
    return next((place for place, (word, true) in pairs if word != true), None)


class Pose(NamedTuple):
    """A place on the grid and a direction, as complex numbers: 1j is up."""

    place: complex
    facing: complex


def can_walk(model: Model) -> bool:
    return set(model.labels) <= _ACTIONS.keys()


def walk(actions: Sequence[str]) -> list[Pose]:
    """List the pose at the start, and after each action."""
    poses = [Pose(0, 1j)]
    for action in actions:
        turns, distance = _ACTIONS.get(action, (0, 0))
        facing = poses[-1].facing * 1j**turns
        poses.append(Pose(poses[-1].place + distance * facing, facing))
    return poses


class Studied(NamedTuple):
    """A training example, and whether the model gets it right."""

    text: str
    output: list[str]
    is_learned: bool


def studied(model: Model) -> list[Studied]:
    """List what the model was trained on, if its task's own training set is only a handful."""
    generator, config = model.task.generator, model.config
    if generator is None or config.data or not generator.is_handful:
        return []
    examples, _ = generator.fixed_split(config.split) or ([], [])
    questions = [model.reader.read(*example.texts) for example in examples]
    return [
        Studied(example.texts[0], example.label.split(), verdict.prediction == example.label)
        for example, verdict in zip(examples, ask_all(model, questions), strict=True)
    ]
