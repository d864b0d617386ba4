"""The models that write sequences."""

import itertools
import json
import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import engine
from engine import autograd, nn
from engine.analysis.failures import find_failure
from engine.errors import InputError
from engine.models.sites import Site, Sites
from engine.models.templates import FIRST_OUTPUT, LEFT, NO_PART, NOTHING, RIGHT, phrases_of
from engine.models.writer import MAX_OUTPUT
from engine.runs.events import History
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState
from tests.languages import language, write
from tests.support import bundled, close, tiny_config

WRITERS = ["templates", "transformer", "lstm"]


def prepared(preset, **changes):
    config, data, *_ = prepare_data(tiny_config(preset, "made-up", **changes))
    return config, data


def built(preset, **changes):
    config, data = prepared(preset, **changes)
    with nn.seeded(0):
        return config.build().eval(), data


def trained(config, data, backend="numpy", saved=None, first=0, steps=None):
    state = TrainState(config, data, backend, "cpu", ProcessGroup())
    if saved:
        state.load_state_dict(saved)
    return list(itertools.islice(state.train(first), steps)), state


@pytest.mark.parametrize("preset", WRITERS)
def test_the_backends_agree(preset, monkeypatch):
    to = nn.Module.to  # Adam turns float32's rounding in a gradient near zero into a whole step
    monkeypatch.setattr(nn.Module, "to", lambda self, *where: to(self, *where, dtype=float))
    config, data = prepared(preset, steps=8, starts=1)
    (ours, first), (theirs, second) = (trained(config, data, each) for each in ("numpy", "torch"))
    close(np.array(ours), np.array(theirs), 1e-7)
    batch = data.batch(np.arange(len(data)))
    written = [state.network.eval().write(batch, limit=6) for state in (first, second)]
    assert [each.words for each in written[0]] == [each.words for each in written[1]]


@pytest.mark.parametrize("preset", WRITERS)
def test_a_resume_is_exact(preset):
    config, data = prepared(preset, steps=8, starts=2)
    whole, _ = trained(config, data)
    begun, state = trained(config, data, steps=3)
    assert begun + trained(config, data, saved=state.state_dict(), first=3)[0] == whole


@pytest.mark.parametrize("preset", WRITERS)
def test_an_example_is_the_same_alone_as_in_a_batch(preset):
    network, data = built(preset)
    batch = data.batch(np.arange(len(data)))
    together, written = network.surprisal(batch), network.write(batch, limit=8)
    for row in (0, 6, 13):
        alone = data.batch(np.array([row]))
        close(network.surprisal(alone)[0], together[row], 1e-4)
        assert network.write(alone, limit=8)[0].words == written[row].words


@pytest.mark.parametrize("preset", ["transformer", "lstm"])
def test_writing_word_by_word_computes_what_training_does(preset):
    config, data = prepared(preset, steps=80, lr=0.03)
    network = trained(config, data)[1].network.eval()
    batch = data.batch(np.arange(len(data)))
    outputs = network.write(batch)
    assert len({len(each.words) for each in outputs}) > 1  # so rows have left the batch on the way
    own = replace(batch, outputs=[np.array(each.words, int) for each in outputs])
    close(network.surprisal(own), -np.log([each.probability for each in outputs]), 1e-4)


def test_the_matrices_sum_over_every_way_to_yield_the_output():
    network, data = built("templates", length=2)
    encoder = network.encoder
    encoder.logits.data[:] = np.random.default_rng(0).normal(size=encoder.logits.shape)
    encoder.logits.data[:, 0, LEFT] += 3  # so that the words take parts
    slots = encoder.logits.softmax(-1).numpy().astype(float)
    for row in (0, 6, 8):
        batch = data.batch(np.array([row]))
        yields = []  # for each phrase: the probability of each output
        for phrase in phrases_of(encoder.forest(batch))[0]:
            options = {NOTHING: {(): 1}}
            for option, part in ((LEFT, phrase.left), (RIGHT, phrase.right)):
                options[option] = {(): 1} if part == NO_PART else yields[part]
            options |= {FIRST_OUTPUT + word: {(word,): 1} for word in range(4)}
            so_far = {(): 1}
            for slot in slots[phrase.word]:
                longer = {}
                for (start, p), option in itertools.product(so_far.items(), options):
                    for end, q in options[option].items():
                        if len(start + end) <= 3:
                            longer[start + end] = longer.get(start + end, 0) + p * slot[option] * q
                so_far = longer
            yields.append(so_far)
        expected = -math.log(yields[-1][tuple(batch.outputs[0].tolist())])
        assert network.surprisal(batch).item() == pytest.approx(expected, 1e-4)


def test_a_review_copies_in_place_of_a_word_and_drops_an_idle_copy():
    model = engine.load("scan-templates")
    before = list(map(str, model.rules()))
    logits = model.network.encoder.logits.data
    around, twice = logits[model.vocabulary["around"]], logits[model.vocabulary["twice"]]
    around[around.argmax(1) == RIGHT, FIRST_OUTPUT + model.labels.index("I_TURN_LEFT")] = 50
    twice[twice.argmax(1).tolist().index(NOTHING), RIGHT] = 50
    assert len(set(map(str, model.rules())) - set(before)) == 2
    train, _ = model.task.generator.fixed_split("around-right")
    model.network.review(model.dataset(train[::40]).batch(np.arange(len(train[::40]))))
    assert list(map(str, model.rules())) == before


def test_templates_learns_a_language_from_its_rows_alone(tmp_path, cli):
    rows = language(7)
    model = engine.train("templates", data=write(tmp_path / "train.tsv", rows[:300]))
    test = write(tmp_path / "test.tsv", rows[300:500])
    figures = model.evaluate(test)
    assert figures["accuracy"] == 1 and "confusion" not in figures
    lengths = [len(output.split()) for _, output in rows[300:500]]
    by_length = {int(length): each["n"] for length, each in figures["by_output_length"].items()}
    assert by_length == {length: lengths.count(length) for length in lengths}
    assert replace(model, network=model.untrained).evaluate(test)["accuracy"] == 0
    said = json.loads(cli("predict", rows[400][0], "--model", model.run.path, "--json"))
    assert said["prediction"] == rows[400][1]
    # One word too many, one too few, and one that it has never seen.
    text, output = rows[400]
    wrong = [f"{output} {output.split()[0]}", output.rpartition(" ")[0], f"{output} new"]
    near = write(tmp_path / "near.tsv", [(text, each) for each in (output, *wrong)])
    assert model.evaluate(near)["accuracy"] == 1 / 4


def test_a_run_says_when_no_templates_fit(tmp_path):
    texts, outputs = zip(*language(7)[:100], strict=True)
    data = write(tmp_path / "rows.tsv", zip(texts, Random(0).sample(outputs, 100), strict=True))
    model = engine.train("templates", data=data, steps=20, starts=2)
    history = History(model.run.events_file)
    history.refresh()
    assert history.finished_at == 40 and "No templates were found" in history.notes[-1]
    assert model.evaluate()["accuracy"] == 0


def test_an_output_is_cut_at_the_limit_and_says_so():
    model = engine.load("scan-transformer")
    model.network.head.output.bias.data[-1] = -1e4  # it never ends
    (verdict,) = model.predict(["walk"])
    *words, mark = verdict.prediction.split()
    assert (len(words), mark) == (MAX_OUTPUT, "…") and "limit of 200" in verdict.notes[0]


def test_the_bundled_models_part_on_jump():
    templates, transformer = bundled("scan-templates"), bundled("scan-transformer")
    assert {"x twice → x x", "x after y → y x", "jump → I_JUMP"} < set(map(str, templates.rules()))
    assert find_failure(templates, 0).texts is None
    (failure,) = find_failure(transformer, 0).texts
    assert "jump" in failure and len(failure.split()) == 2


def test_cross_attention_has_a_row_for_each_choice_and_follows_an_edit():
    model = bundled("scan-transformer")
    maps = model.trace("walk left twice").sides[0].cross_attention
    assert maps.shape == (2, 4, 5, 3)
    close(maps.sum(-1), np.ones((2, 4, 5)), 1e-5)
    batch = model.dataset([model.task.commands["walk", "left", "twice"].example]).batch(
        np.array([0])
    )
    sites = Sites(record=[Site.CROSS_ATTENTION])
    with autograd.no_grad():
        model.network.surprisal(batch, sites)
    close(
        maps, np.stack([layer.numpy()[0] for layer in sites.recorded[Site.CROSS_ATTENTION]]), 1e-4
    )
    edited = model.trace("walk left twice", edits=[engine.Ablate(0, 0)]).sides[0].cross_attention
    assert abs(edited[:, :, 0] - maps[:, :, 0]).max() > 1e-3


@pytest.mark.parametrize("model", ["scan-templates", "scan-transformer"])
def test_what_needs_one_label_is_refused(model, cli):
    assert "writes a sequence" in cli("explain", "jump twice", "--model", model, code=2)
    with pytest.raises(InputError, match="gives no gradients"):
        _ = bundled(model).trace("jump").sides[0].gradients
