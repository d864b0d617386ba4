"""A test never holds what trained the model, or what chose its checkpoint."""

import json
import shutil
from pathlib import Path

import pytest

import engine
from engine.data import vocabulary
from engine.data.reading import Convention
from engine.data.sentences import words_only
from engine.errors import InputError
from engine.runs import guard
from engine.runs.folder import Run
from engine.runs.request import configure
from engine.training.trainer import Trainer
from tests.support import ARITHMETIC, CASES, ROOT

SMALL = dict(task="trees", steps=2, width=8, head_width=8)


def table(path, numbers):
    path.parent.mkdir(exist_ok=True)
    rows = (f"{'ab'[n % 2]}\tword{n} is here\n" for n in numbers)
    path.write_text("label\ttext\n" + "".join(rows))
    return path


def parts(config):
    source = config.source(config.data and Path(config.data), is_training_data=True)
    train, validation = source.training(config.settings.examples)
    return train, validation, source.test(), source.shared_sizes


@pytest.mark.parametrize("has_validation", [False, True])
def test_a_folder_without_test_files_has_a_test_split_off(has_validation, tmp_path):
    table(tmp_path / "data" / "train.tsv", range(100))
    if has_validation:
        (tmp_path / "data" / "test.tsv").write_text("index\ttext\n0\tit has no label\n")
        table(tmp_path / "data" / "dev.tsv", range(100, 130))
    model = engine.train("tree-rnn", data=tmp_path / "data", **SMALL)
    train, validation, test, _ = parts(model.config)
    assert (len(validation), len(test)) == (30 if has_validation else 9, 10)
    assert set(test).isdisjoint(train + validation)
    assert model.run.results(model.config).score().n == 10
    assert model.evaluate(shutil.move(tmp_path / "data", tmp_path / "moved"))["n"] == 10


def test_a_text_is_cut_in_three(tmp_path):
    (tmp_path / "text").write_text("a" * 810 + "b" * 90 + "c" * 100)
    *found, _ = parts(configure("transformer", "text", data=tmp_path / "text"))
    assert [part[0].sides[0] for part in found] == ["a" * 810, "b" * 90, "c" * 100]


def test_generated_tests_are_kept_out_of_training_or_their_size_is_marked():
    model = engine.train("tree-rnn", code=ARITHMETIC, examples=3000, steps=2, width=8)
    train, validation, test, shared_sizes = parts(model.config)
    seen = {example.sides for example in train + validation}
    assert {example.size for example in test if example.sides in seen} == {1}
    assert shared_sizes == (1,)
    assert model.evaluate()["n"] == sum(example.size > 1 for example in test)


def test_a_sweep_reads_its_data_once(tmp_path, monkeypatch):
    file = table(tmp_path / "data.tsv", range(100))
    run_steps = Trainer._run_steps

    def run_steps_while_the_file_grows(trainer):
        table(file, range(300))
        run_steps(trainer)

    monkeypatch.setattr(Trainer, "_run_steps", run_steps_while_the_file_grows)
    for model in engine.sweep("tree-rnn", seed=[0, 1], data=file, **SMALL):
        assert model.run.results(model.config).score().n == 10
        assert len(model.config.words) == 81 + 2


def test_the_rest_of_a_stopped_sweep_is_not_given_other_data(tmp_path, monkeypatch):
    file = table(tmp_path / "data.tsv", range(100))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train", lambda *_: "stopped")
        engine.sweep("tree-rnn", seed=[0, 1], data=file, out=tmp_path / "sweep", **SMALL)
    table(file, range(300))
    with pytest.raises(InputError, match="changed since this sweep began"):
        engine.train(resume=Run.find_all(tmp_path / "sweep")[1].path)


def test_every_word_of_the_data_keeps_its_vector(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.data.word_vector_files._FURTHER_WORDS", 2)
    table(tmp_path / "data" / "train.tsv", range(40))
    table(tmp_path / "data" / "test.tsv", range(40, 50))
    lines = [f"word{n} {n} {n % 3}\n".encode() for n in range(60)]
    (tmp_path / "vectors").write_bytes(b"61 2\ncut\xc3 1 1\n" + b"".join(lines))
    model = engine.train("tree-rnn", data=tmp_path / "data", vectors=tmp_path / "vectors", **SMALL)
    assert {f"word{n}" for n in range(60)} & set(model.config.words) == {
        f"word{n}" for n in range(50)
    }


def test_words_beyond_the_limit_are_counted(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(vocabulary, "MAX_WORDS", 2)
    engine.train("tree-rnn", data=table(tmp_path / "data.tsv", range(100)), **SMALL)
    assert "33.3% of the training words are read as unknown" in caplog.text


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_run_reads_words_and_its_file_as_it_was_trained_to(version, tmp_path, monkeypatch):
    """Its file has two possible labels, rows labelled "-", and stops that stick to words."""
    monkeypatch.chdir(ROOT / "tests" / "stored")
    name = f"run-format-{version}-sentences"
    run = Run(shutil.copytree(name, tmp_path / "run"))
    stored = run.results(run.config())
    model = engine.load(run.path)
    (verdict,) = model.predict(["The kettle isn't good, is it?"])
    expected = json.loads(Path(f"{name}-answer.json").read_text("utf-8"))
    assert verdict.probabilities == pytest.approx(expected["probabilities"], abs=1e-5)

    for file in (run.state_file, run.events_file, run.results_file):
        file.unlink()  # so that it is trained again, from the start
    engine.train(resume=run.path)
    again = run.results(run.config())
    assert (again.counts, again.loss) == (stored.counts, pytest.approx(stored.loss, abs=1e-5))


def test_an_old_run_without_a_test_does_not_call_its_validation_data_one(tmp_path):
    (tmp_path / "text").write_text("to be or not to be " * 30)
    config = configure("transformer", "text", dict(steps=1, width=8, layers=1), tmp_path / "text")
    run = Run.create(config.changed(convention=Convention(rules=2)), tmp_path / "run")
    model = engine.train(resume=run.path)
    assert run.results(model.config).tested_on == "the validation data of text"


def test_two_parses_of_one_sentence_stay_on_one_side():
    model = engine.train("lstm", data=CASES / "unsound" / "attachment.tsv", **SMALL)
    assert model.evaluate()["accuracy"] == 0.5
    train, validation, test, _ = parts(model.config)
    seen = {tuple(words_only(example.sides[0])) for example in train + validation}
    assert seen.isdisjoint(tuple(words_only(example.sides[0])) for example in test)


def test_the_training_file_of_a_folder_with_a_test_is_no_test(tmp_path, cli):
    train = table(tmp_path / "data" / "train.tsv", range(100))
    table(tmp_path / "data" / "test.tsv", range(90, 130))
    run = engine.train("tree-rnn", data=tmp_path / "data", **SMALL).run
    assert "so this is no test of it" in cli("eval", run.path, "--data", train)

    (warning,) = run.results(run.config()).notes[-1:]
    new = engine.load(run.path).evaluate(table(tmp_path / "new.tsv", range(100, 130)))
    assert "10 of these 40 examples" in warning and f"is {new['accuracy']:.2%}" in warning
    predictions = tmp_path / "data" / "test_answers.tsv"
    assert "read as data" in cli("eval", run.path, "--predictions", predictions, code=2)


def test_training_rows_are_known_again_wherever_their_file_has_gone(tmp_path):
    file = table(tmp_path / "data.tsv", range(100))
    model = engine.train("transformer", data=file, layers=1, heads=1, **SMALL)
    train, validation, *_ = parts(model.config)
    met = sum(each.sides[0][1] in ("word0", "word1", "word2") for each in train + validation)
    other = table(tmp_path / "other.tsv", [0, 1, 2, 200, 201])
    file.unlink()
    warning = f"Warning: {met} of these 5 examples are also in the training data."
    assert met and model.results(other).notes[-1].startswith(f"{warning} Without them")
    assert engine.rank_heads(model, other).notes == [warning]
    assert b"word" not in model.run.seen_file.read_bytes()
    with pytest.raises(InputError, match="is a file of the run"):
        guard.check_output(model.run.seen_file)


def test_a_run_without_digests_reads_its_data_again_or_says_that_it_cannot(tmp_path):
    train = table(tmp_path / "data" / "train.tsv", range(100))
    heading, *rows = train.read_text().splitlines()
    train.write_text("\n".join([f"{heading}\tnotes", *(f"{row}\t{'x' * 32_000}" for row in rows)]))
    table(tmp_path / "data" / "test.tsv", range(90, 130))
    model = engine.train("tree-rnn", data=tmp_path / "data", **SMALL)
    model.run.seen_file.unlink()
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    assert "10 of these 40 examples" in model.results(moved).notes[-1]
    assert "not compared" in model.results(moved / "test.tsv").notes[-1]


def test_stored_digests_still_name_the_same_inputs(tmp_path):
    stored = ROOT / "tests" / "stored"
    run = Run(shutil.copytree(stored / "run-format-3-sentences", tmp_path / "run"))
    shutil.copy(stored / "seen-format-1.safetensors", run.seen_file)
    rows = (stored / "sentences.csv").read_text("utf-8").splitlines()
    (tmp_path / "other.csv").write_text("\n".join([*rows[:11], "calm,It is new,yes"]), "utf-8")
    assert (
        "9 of these 11 examples" in engine.load(run.path).results(tmp_path / "other.csv").notes[-1]
    )
