"""Each model is written once; these check that it is the same model everywhere."""

from functools import partialmethod

import numpy as np
import pytest
import torch

from engine import nn
from engine.models.presets import PRESETS
from engine.runs.task_presets import presets_for
from engine.tasks import get_task
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState
from tests.support import close, tiny_config

BUILT_IN = [
    name
    for name, preset in PRESETS.items()
    if not (preset.needs_user_encoder or preset.only_writes)
]
LOGIC_PRESETS = [name for name in presets_for(get_task("logic")) if name in BUILT_IN]
VARIANTS = [
    *((preset, {}) for preset in LOGIC_PRESETS),
    ("tree-gated", dict(dropout=0.2, head_dropout=0.2, word_dropout=0.1, width=32)),
    ("transformer", dict(positions="absolute", shared_layers=False, dropout=0.1)),
    ("transformer", dict(positions="relative", tree_attention=True)),
]


@pytest.fixture(autouse=True)
def in_float64(monkeypatch):
    """Adam turns float32's rounding in a gradient near zero into a whole step."""
    monkeypatch.setattr(nn.Module, "to", partialmethod(nn.Module.to, dtype=float))


def three_steps(config, backend, device="cpu"):
    config, data, *_ = prepare_data(config)
    train_state = TrainState(config, data, backend, device, ProcessGroup())
    steps = train_state.train()
    losses = [next(steps)]
    gradients = [p.grad for p in train_state.parameters if p.grad is not None]
    gradients = [each.cpu() if backend == "torch" else each for each in gradients]
    losses += [next(steps), next(steps)]
    batch = data.batch(np.arange(8))
    scores = train_state.objective.logits(train_state.network.eval(), batch)
    return [losses, *gradients, scores.cpu() if backend == "torch" else scores]


def same(first, second, tolerance=1e-7):
    for a, b in zip(first, second, strict=True):
        close(a, b, tolerance)


@pytest.mark.parametrize(("preset", "changes"), VARIANTS)
def test_the_backends_agree(preset, changes):
    config = tiny_config(preset, steps=3, **changes)
    same(three_steps(config, "numpy"), three_steps(config, "torch"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("preset", [name for name in BUILT_IN if name not in LOGIC_PRESETS])
def test_the_backends_agree_on_a_treebank(preset, device, tmp_path):
    trees = [
        "(1 (2 not) (3 (2 very) (3 good)))",
        "(4 (3 (2 a) (4 fine) (2 film)) (2 .))",
        "(0 dull)",
    ]
    (tmp_path / "bank").write_text("\n".join(trees * 10))
    config = tiny_config(preset, "trees", tmp_path / "bank", steps=3, parser_width=6)
    same(three_steps(config, "numpy"), three_steps(config, "torch", device))


def test_the_backends_agree_on_text(tmp_path):
    (tmp_path / "text").write_text("the quick brown fox (jumps). " * 30)
    config = tiny_config("transformer", "text", tmp_path / "text", context=16, steps=3)
    same(three_steps(config, "numpy"), three_steps(config, "torch"))


@pytest.mark.parametrize("preset", ["worlds", "tree-rnn", "tree-lstm", "tree-gated"])
@pytest.mark.parametrize("schedule", ["sequential", "stack"])
def test_every_tree_preset_trains_alike_on_every_schedule(preset, schedule):
    same(
        *(
            three_steps(tiny_config(preset, steps=3, schedule=s), "numpy")
            for s in (schedule, "level")
        )
    )


@pytest.mark.gpu
@pytest.mark.parametrize("preset", LOGIC_PRESETS)
def test_cuda_agrees(preset):
    config = tiny_config(preset, steps=3)
    same(three_steps(config, "numpy"), three_steps(config, "torch", "cuda"))


def built(preset, **changes):
    config, data, *_ = prepare_data(tiny_config(preset, **changes))
    with nn.seeded(0):
        return config, config.build().eval(), data


@pytest.mark.parametrize(("preset", "changes"), VARIANTS)
def test_an_example_scores_the_same_alone_as_in_a_batch(preset, changes):
    _, network, data = built(preset, **changes)
    together = network(data.batch(np.arange(100)))
    for row in (0, 37, 99):
        close(network(data.batch(np.array([row])))[0], together[row], 1e-4)


def test_weights_are_counted_alike_on_both_backends():
    _, network, _ = built("learned-stack")
    state = network.state_dict()
    expected = sum(state[path].size for path in state if not path.startswith("scouts."))
    assert network.weight_count() == expected
    assert network.to("torch").weight_count() == expected


def test_the_sequence_model_is_a_standard_lstm():
    config, network, _ = built("lstm")
    state, half = {k: torch.tensor(v) for k, v in network.encoder.state_dict().items()}, 6
    reference = torch.nn.LSTMCell(half, half)
    order = torch.cat([torch.arange(half) + half * gate for gate in (0, 1, 4, 3)])
    reference.weight_hh.data, reference.weight_ih.data = state["op.weight"][:, order].T.chunk(2, 1)
    reference.bias_ih.data, reference.bias_hh.data = state["op.bias"][order], torch.zeros(4 * half)
    batch = config.vocabulary().encode(["( a ( or b ) )".split()])
    memory = state["embedding.weight"][2], torch.zeros(half)
    for token in batch.ids:
        memory = reference(state["embedding.weight"][token], memory)
    close(network.encode(batch)[0], torch.cat(memory), 1e-5)
