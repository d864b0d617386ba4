"""A person's own task, cell and encoder."""

import json
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.checkpoint import checkpoint

import engine
from engine.analysis.failures import find_failure
from engine.runs import launcher
from engine.runs.code import Code
from engine.runs.events import Validation
from engine.runs.folder import Run
from engine.runs.request import configure
from engine.training.distributed import join_process_group
from engine.training.trainer import Trainer
from engine.training.worker import work_queue
from engine.user.torch_module import TorchModule
from tests.support import ARITHMETIC, ENCODER, close

SMALL = dict(width=16, head_width=16, examples=300, batch_size=16, validation_size=30)
TORCH_CELL = """
import torch

class Cell(torch.nn.Module):
    def __init__(self, hidden_size, dropout=0.0):
        super().__init__()
        self.mix = torch.nn.Linear(2 * hidden_size, hidden_size)
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, left, right):
        return self.dropout(self.mix(torch.cat([left, right], -1)).tanh())
"""
BARE_ENCODER = """
import torch

class Encoder(torch.nn.Module):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = torch.nn.Embedding(vocabulary_size, width)
        self.lstm = torch.nn.LSTM(width, width, batch_first=True)
        self.norm = torch.nn.BatchNorm1d(width)
        self.dropout = torch.nn.Dropout(0.3)

    def forward(self, ids, padding_mask):
        states, _ = self.lstm(self.dropout(self.embedding(ids)))
        return self.norm(states[range(len(ids)), (~padding_mask).sum(1) - 1])
"""


def file_of(tmp_path, text, name="own.py"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.fixture(scope="module")
def arithmetic():
    return Code.open([ARITHMETIC]).task


class Lists(engine.ExactTask):
    name = "lists"
    labels = "odd", "even"
    atoms = "1", "2", "10"
    infix = ["+", "//"]
    functions = {"max": 3, "neg": 1}

    def generate(self, depth, rng):
        if depth == 0:
            return rng.choice(self.atoms)
        form = rng.choice(["({} + {})", "max({}, 1, {})", "neg {}"])
        return form.format(self.generate(depth - 1, rng), self.generate(rng.randrange(depth), rng))

    def value(self, atom):
        return int(atom)

    def apply(self, operator, *values):
        if operator == "//":
            return values[0] // values[1]
        return {"+": sum, "max": max, "neg": lambda values: -values[0]}[operator](values)

    def label(self, value):
        return "odd" if value % 2 else "even"


expressions = st.recursive(
    st.sampled_from("0123456789"),
    lambda part: (
        st.tuples(part, st.sampled_from(["+", " - ", "*"]), part).map("".join)
        | part.map("({})".format)
    ),
)


@given(expressions)
def test_arithmetic_agrees_with_python(arithmetic, text):
    question = arithmetic.read(text)
    assert question.truth == str(eval(text) % 5)
    written = arithmetic.notation.write(question.sides[0])
    assert arithmetic.read(written).sides == question.sides
    assert written.count("(") <= text.count("(")


@given(st.integers(1, 5), st.integers(0, 1000))
def test_functions_are_read_written_and_evaluated(depth, seed):
    task = Lists()
    example = next(task.generator.generate(depth, depth, Random(seed)))
    text = task.notation.write(example.sides[0])
    assert example.label == task.label(eval(text, {"neg": lambda x: -x}))
    assert task.read(text.upper()).sides == example.sides
    tree = task.read(text).trees[0]
    assert all(task.notation.node_text(tree, node) for node in range(len(tree)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 +", "character 4: expected '\\(' or one of 1, 2, 10, max, neg, but found the end"),
        ("(1 + 2", "character 7: expected '\\)'"),
        ("max(1, 2)", "character 9: expected ','"),
        ("1 2", "character 3: expected an operator"),
        ("12", "found '12'"),
        ("(" * 500, "100 brackets deep"),
        ("1 // (1 // 2)", "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_read_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        Lists().read(text)


def test_a_task_gets_every_command(cli, tmp_path):
    code, run = ["--code", ARITHMETIC], tmp_path / "run"
    engine.train(model="tree-rnn", code=ARITHMETIC, steps=20, out=run, **SMALL)
    answer = json.loads(cli("predict", "(3 + 4) * 2", "--model", run, "--json", *code))
    assert (answer["truth"], answer["left"]) == ("4", "( ( 3 ( + 4 ) ) ( * 2 ) )")
    (tmp_path / "rows.tsv").write_text(cli("generate", "--size", "5", "--count", 30, *code))
    assert json.loads(cli("preview", tmp_path / "rows.tsv", "--json", *code))["rows"] == 30
    found = json.loads(cli("eval", run, "--data", tmp_path / "rows.tsv", "--json", *code))
    assert found["by_size"].keys() == {"5"} and found["n"] == 30

    model = engine.load(run, code=ARITHMETIC)
    trace = model.trace(*find_failure(model, 0).texts)
    assert trace.verdict.prediction != trace.verdict.truth
    assert trace.sides[0].truths[-1] == trace.verdict.truth
    texts = [f"({a} + {b}) * {c}" for a in range(4) for b in range(4) for c in range(1, 4)]
    rewrites = {text: engine.explain(model.trace(text)).summary()["rewrite"] for text in texts}
    mended = {text: rewrite["left"] for text, rewrite in rewrites.items() if rewrite}
    assert mended and all(eval(new) % 5 == eval(old) % 5 for old, new in mended.items())


def test_code_runs_only_when_it_is_named(cli, tmp_path):
    marker = tmp_path / "ran"
    file = file_of(tmp_path, f"{ARITHMETIC.read_text()}\nopen({str(marker)!r}, 'w').close()")
    run = engine.train(model="tree-rnn", code=file, steps=2, **SMALL).run
    marker.unlink()
    for command in (["eval", run.path], ["train", "--resume", run.path]):
        assert "takes its TASK from own.py" in cli(*command, code=2)
    cli("report", run.path, "-o", tmp_path / "table.csv")
    launcher.enqueue(run)
    work_queue()
    assert not marker.exists()


def test_runs_with_code_wait_their_turn(tmp_path):
    code = Code.open([ARITHMETIC])
    configs = [
        configure("tree-rnn", "arithmetic", dict(SMALL, steps=2), code=code, seed=n) for n in (0, 1)
    ]
    runs = [Run.create(config) for config in configs]
    for run in runs:
        launcher.enqueue(run, [ARITHMETIC])
    assert launcher.waiting() == runs and not any(run.is_running() for run in runs)
    runs[1].queued_file.write_text("5")  # as if another folder had been put in its place
    work_queue()
    assert [run.status().state for run in runs] == ["finished", "new"]


def test_a_changed_file_is_noted_and_each_model_keeps_its_own_task(tmp_path):
    first = engine.train(model="tree-rnn", code=ARITHMETIC, steps=2, **SMALL)
    changed = file_of(tmp_path, ARITHMETIC.read_text().replace("left + right", "left + 2 * right"))
    second = engine.load(first.run.path, code=changed)
    before, after = (model.predict("1 + 1")[0] for model in (first, second))
    assert (before.truth, after.truth) == ("2", "3")
    assert after.notes == ("own.py is not the same as when this run began.", *before.notes)
    with pytest.raises(ValueError, match="other labels"):
        engine.load(
            first.run.path, code=file_of(tmp_path, ARITHMETIC.read_text().replace("= 5", "= 7"))
        )


def test_the_example_encoder_is_shown_as_it_computes(tmp_path):
    model = engine.train(model="own", code=[ENCODER, ARITHMETIC], steps=10, **SMALL)
    assert '"backend": "torch"' in model.run.events_file.read_text()
    module = Code.open([ENCODER]).parts["Encoder"].value(4 + len(model.config.words), 16)
    weights = model.network.encoder.state_dict()
    module.load_state_dict(
        {k.removeprefix("own.weights."): torch.tensor(v) for k, v in weights.items()}
    )
    side = model.trace("(3 + 4) * 2").sides[0]
    ids, no_padding = torch.tensor(side.ids)[None], torch.zeros(1, len(side), dtype=bool)
    own = module.eval()(ids, no_padding)
    close(side.states[1], module.blocks[0](module.embedding(ids), no_padding)[0][0], 1e-5)
    close(side.attention, torch.cat(own["attention"]), 1e-5)
    alone, together = model.predict("1 + 2")[0], model.predict(["1 + 2", "(3 + 4) * 2"])[0]
    assert alone.confidence == pytest.approx(together.confidence, abs=1e-5)
    with pytest.raises(ValueError, match="cannot be"):
        model.trace("1 + 2", edits=[engine.Ablate(0, 0)])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("preset", "text"), [("own", BARE_ENCODER), ("tree-rnn", TORCH_CELL)])
def test_a_torch_module_trains_and_resumes_exactly(preset, text, device, tmp_path):
    file = file_of(tmp_path, text)
    dropout = dict(dropout=0.2) if preset != "own" else {}
    whole = engine.train(model=preset, code=file, steps=6, device=device, **SMALL, **dropout)
    expected = engine.load(whole.run.path, code=file, checkpoint=6).network.state_dict()
    start = engine.load(whole.run.path, code=file, checkpoint=0).network.state_dict()
    assert all((expected[key] != start[key]).any() for key in expected)

    run = Run.create(whole.config, tmp_path / "stopped")
    with join_process_group() as group:

        def stop_half_way(event):
            if isinstance(event, Validation) and event.step == 3:
                trainer.stop.requested = True

        trainer = Trainer(run, group, [file], stop_half_way)
        assert trainer.train() == "stopped"
    torch.rand(5)
    engine.train(resume=run.path, code=file)
    for key, found in engine.load(run.path, code=file, checkpoint=6).network.state_dict().items():
        close(found, expected[key], 0 if device == "cpu" else 1e-4)


def test_checkpointed_layers_and_assigned_buffers_train_as_in_torch():
    class Own(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 2)
            self.register_buffer("mean", torch.ones(2))

        def forward(self, x):
            y = checkpoint(lambda x: self.layer(x).tanh(), x, use_reentrant=False) * self.mean
            self.mean = (self.mean + y.detach().mean(0)) / 2
            return y

    ours, theirs = TorchModule(Own, "Own").to("torch"), Own()
    ours.load_state_dict({f"weights.{k}": v.numpy() for k, v in theirs.state_dict().items()})
    for module in (ours, ours, theirs, theirs):
        module(torch.eye(2)).sum().backward()
    close(ours.weights["layer.bias"].grad, theirs.layer.bias.grad)
    close(ours.state_dict()["weights.mean"], theirs.mean)


def test_a_torch_cell_shows_its_gates(tmp_path):
    gates = "\n    def gates(self, left, right):\n        return {'left': left.sigmoid()}\n"
    model = engine.train("tree-rnn", code=file_of(tmp_path, TORCH_CELL + gates), steps=1, **SMALL)
    side = model.trace("not a", "a").sides[0]
    close(side.gates["left"][2], 1 / (1 + np.exp(-side.states[0, 0])), 1e-6)


def test_each_file_imports_its_own_neighbours(tmp_path):
    text = ARITHMETIC.read_text().replace("MODULUS = 5", "from neighbour import MODULUS")
    for modulus in (5, 7):
        folder = tmp_path / str(modulus)
        folder.mkdir()
        file_of(folder, f"MODULUS = {modulus}", "neighbour.py")
        assert len(Code.open([file_of(folder, text)]).task.labels) == modulus


def test_a_file_that_is_edited_before_a_run_s_turn_is_noted(tmp_path):
    file = file_of(tmp_path, ARITHMETIC.read_text())
    run = Run.create(
        configure("tree-rnn", "arithmetic", dict(SMALL, steps=1), code=Code.open([file]))
    )
    file.write_text(ARITHMETIC.read_text().replace("left + right", "left + 2 * right"))
    engine.train(resume=run.path, code=file)
    assert "own.py is not the same" in run.events_file.read_text()


def test_a_cell_s_file_may_use_the_other_names_for_something_else(tmp_path):
    file = file_of(tmp_path, f"{TORCH_CELL}\nTASK = 'logic'\nclass Encoder: pass")
    assert list(Code.open([file]).parts) == ["Cell"]


def test_a_task_s_labels_may_be_numbers_and_its_settings_add_to_the_usual(tmp_path):
    more = "    settings = dict(lr=0.5)\n    def label(self, value): return value\n    def value("
    code = Code.open([file_of(tmp_path, ARITHMETIC.read_text().replace("    def value(", more))])
    settings = configure("tree-rnn", "arithmetic", code=code).settings
    assert (code.task.example("3 + 4").label, settings.lr, settings.steps) == ("2", 0.5, 3000)


def test_a_torch_cell_has_states_patches_and_true_gradients(tmp_path):
    model = engine.train(model="tree-rnn", code=file_of(tmp_path, TORCH_CELL), steps=5, **SMALL)
    trace = model.trace("not a and b", "a")
    side = trace.sides[0]
    value = side.states[0, 1].copy()
    losses = []
    for step in (0.01, -0.01):
        patch = engine.Patch(0, 0, 1, value + step * np.eye(16)[3])
        patched = model.trace(*trace.texts, edits=[patch]).verdict
        losses.append(-np.log(patched.probabilities[patched.truth]))
    assert side.gradients[0, 1, 3] == pytest.approx((losses[0] - losses[1]) / 0.02, rel=0.05)


@pytest.mark.parametrize(
    ("text", "preset", "cause"),
    [
        ("x = 1\ndef f(:\n", "tree-rnn", "own.py, line 2: SyntaxError"),
        ("\n\nimport absent", "tree-rnn", "own.py, line 3: ModuleNotFoundError"),
        ("x = 1", "tree-rnn", "must define"),
        ("TASK = 3", "tree-rnn", "engine.ExactTask"),
        (TORCH_CELL.replace("2 * hidden_size", "3"), "tree-rnn", "own.py, line 11: RuntimeError"),
        (TORCH_CELL.replace("size, hidden_size)", "size, 3)"), "tree-rnn", "(3, 16), not (3, 3)"),
        (TORCH_CELL.replace(", dropout=0.0", ""), "tree-rnn", "Cell(hidden_size, dropout)"),
        (TORCH_CELL, "lstm", "needs one of tree-rnn"),
        (BARE_ENCODER, "tree-rnn", "needs --model own"),
        (TORCH_CELL, "own", "give --code"),
        (BARE_ENCODER.replace("return self", "return states  #"), "own", "(3, 16), not (3, 7, 16)"),
        (BARE_ENCODER.replace("states, _", "1 // (3 // len(ids)); states, _"), "own", "line 13"),
        (
            ENCODER.read_text().replace('"attention": attention', '"states": x[:, 1:]'),
            "own",
            "time, width",
        ),
        (ENCODER.read_text().replace(", average_attn_weights=False", ""), "own", "were averaged"),
        (BARE_ENCODER.replace(", batch_first=True", ""), "own", "depend on the batch"),
        (BARE_ENCODER.replace("- 1])", "- 1]).long()"), "own", "must hold floats"),
        (ARITHMETIC.read_text().replace("] % MODULUS", "]"), "tree-rnn", "not in `labels`"),
        (ARITHMETIC.read_text().replace("'+-*'", "'+-/'"), "tree-rnn", "generate made"),
        (ARITHMETIC.read_text().replace('"arithmetic"', '"logic"'), "tree-rnn", "logic already"),
        (ARITHMETIC.read_text().replace("steps=", "step="), "lstm", "'step' in the `settings`"),
        (ARITHMETIC.read_text().replace("int(atom)", "atom.x"), "tree-rnn", "own.py, line 32"),
        (
            ARITHMETIC.read_text().replace("rng.shuffle", "__import__('random').shuffle"),
            "lstm",
            "rng",
        ),
    ],
    ids=range(22),
)
def test_a_fault_in_the_file_is_named(text, preset, cause, cli, tmp_path):
    small = [word for pair in SMALL.items() for word in ("--set", "{}={}".format(*pair))]
    file = file_of(tmp_path, text)
    assert cause in cli("train", "--model", preset, "--code", file, "--steps", 2, *small, code=2)


def test_an_encoder_trains_under_torchrun(tmp_path):
    small = [word for pair in SMALL.items() for word in ("--set", "{}={}".format(*pair))]
    files = [shutil.copy(file, tmp_path) for file in (ENCODER, ARITHMETIC)]
    command = ["train", "--model", "own", "--steps", "4", *small, *(f"--code={f}" for f in files)]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    subprocess.run([*launch, "-m", "engine", *command, "--out", tmp_path / "two"], check=True)
    one = engine.train(model="own", code=files, steps=4, **SMALL).run.path
    first, second = (engine.load(run, code=files, checkpoint=4) for run in (one, tmp_path / "two"))
    close(*(model.trace("1 + 2").sides[0].states for model in (first, second)), 1e-3)


def test_a_failure_is_not_shrunk_to_a_part_that_has_no_label():
    class Less(engine.ExactTask):
        name = "less"
        labels = "True", "False"
        atoms = "1", "2", "3"
        infix = ["<", "+"]
        train_depth = 2

        def generate(self, depth, rng):
            return "1 + 2 < 3"

        def value(self, atom):
            return int(atom)

        def apply(self, operator, a, b):
            return a < b if operator == "<" else a + b

    task = Less()
    simpler = task.meaning.simpler(task.parse("1 + 2 < 3").tree)
    assert [task.notation.write(tree.tokens) for tree in simpler] == ["3 < 3"]
