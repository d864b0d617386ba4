"""A model that is not told the tree gets its input as it was written, and nothing more."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import nn
from engine.analysis import rewrites
from engine.analysis.equations import open_attention
from engine.analysis.patching import flows
from engine.analysis.stack import clocks
from engine.errors import InputError
from engine.inference import verdict
from engine.inference.evaluation import score
from engine.inference.model import Model
from engine.models.encoder import AttentionCell
from engine.runs.code import Code
from engine.runs.folder import Run
from engine.runs.migration import load_config
from engine.runs.request import configure
from engine.tasks.tree_reading import written_depth
from engine.training.preparation import prepare_data
from engine.training.state import BatchSampler
from tests.support import ARITHMETIC, CASES, ENCODER, ROOT, close

ATTACHMENT = CASES / "unsound" / "attachment.tsv"
CROSSING = CASES / "unsound" / "crossing.conllu"
SEQUENCE_MODELS = ["lstm", "transformer", "feedback", "learned-stack", "own"]
SMALL = dict(width=24, head_width=8, examples=60, batch_size=8)
HIGH = "(S (NP the pilot) (VP (VP saw (NP the fox)) (PP with (NP the map))))"
LOW = "(S (NP the pilot) (VP saw (NP (NP the fox) (PP with (NP the map)))))"
CROSSED = "a/2/det parcel/3/nsubj came/0/root yesterday/3/obl with/6/case stamps/2/nmod"


def prepared(preset, task, data=None, files=(), **changes):
    files = [*files, *[ENCODER] * (preset == "own"), *[ARITHMETIC] * (task == "arithmetic")]
    return prepare_data(configure(preset, task, SMALL | changes, data, Code.open(files)))


def built(config):
    with nn.seeded(0):
        return Model(Run(CASES / config.preset), config, config.build().eval(), step=1)


def untrained(*arguments, **changes):
    return built(prepared(*arguments, **changes).config)


def tokens_read(model, text):
    """Without the reduces of a model that finds its own tree."""
    side = model.trace(text).sides[0]
    steps = side.steps or [""] * len(side)
    return " ".join(t for t, step in zip(side.tokens, steps, strict=True) if step != "reduce")


def accuracy_on_attachment(model):
    """Each sentence is there twice, with two parses and two labels."""
    options = model.config.source(ATTACHMENT, is_training_data=True).options
    examples = model.task.read_file(ATTACHMENT, options).examples
    return score(model, examples, "all the rows").summary()["accuracy"]


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize("preset", [*SEQUENCE_MODELS, "english-transformer"])
def test_two_parses_of_one_sentence_get_one_answer(preset, categories):
    model = untrained(preset, "trees", ATTACHMENT, categories=categories)
    assert model.config.reads == "words"
    assert tokens_read(model, HIGH) == "the pilot saw the fox with the map"
    high, low = model.predict([HIGH, LOW])
    close(list(high.probabilities.values()), list(low.probabilities.values()), 1e-6)
    assert not any("Unknown" in note for note in high.notes)
    assert accuracy_on_attachment(model) == 0.5


@pytest.mark.parametrize(
    ("preset", "changes", "reads"),
    [
        *((preset, dict(brackets=True), "words and brackets") for preset in SEQUENCE_MODELS),
        ("lstm", dict(brackets=True, categories=True), "words and brackets, with categories"),
        ("transformer", dict(tree_attention=True), "the tree"),
        ("tree-lstm", {}, "the tree"),
    ],
)
def test_the_parse_is_given_when_it_is_asked_for(preset, changes, reads):
    model = untrained(preset, "trees", ATTACHMENT, **changes)
    assert model.config.reads == reads
    assert reads.replace("brackets", "the tree's brackets") in model.description
    high, low = model.predict([HIGH, LOW])
    assert abs(high.probabilities["noun"] - low.probabilities["noun"]) > 1e-6


@pytest.mark.parametrize("preset", SEQUENCE_MODELS)
def test_lists_and_expressions_are_read_as_typed(preset):
    assert tokens_read(untrained(preset, "listops"), "( ( [MAX 2 ) 9 ) ]") == "[MAX 2 9 ]"
    model = untrained(preset, "arithmetic")
    assert model.config.reads == "the typed text"
    for text in ("1 + 2 * 3", "( 1 + 2 ) * 3", "( ( 1 ) + ( 2 * 3 ) )"):
        assert tokens_read(model, text.replace(" ", "")) == text


def test_logic_keeps_its_brackets():
    model = untrained("lstm", "logic")
    assert model.config.reads == "words and brackets"
    assert model.trace("a and b", "a").sides[0].tokens == tuple("( a ( and b ) )".split())


def test_a_file_of_expressions_is_trained_on_as_it_was_written(tmp_path):
    texts = [f"( ( {a} ) + {b} * 2 )" for a in range(5) for b in range(5)]
    (tmp_path / "rows.tsv").write_text("\n".join(texts))
    data = prepared("lstm", "arithmetic", tmp_path / "rows.tsv")
    word_of = {number: word for word, number in data.config.vocabulary().items()}
    for row in range(len(data.train)):
        assert " ".join(map(word_of.get, data.train.batch(np.array([row])).ids)) in texts


def test_generated_text_keeps_its_brackets_unless_the_task_drops_them(tmp_path):
    text = ARITHMETIC.read_text().replace("drops_brackets = True", "drops_brackets = False")
    (tmp_path / "bracketed.py").write_text(text)
    for file, is_fully_bracketed in ((tmp_path / "bracketed.py", True), (ARITHMETIC, False)):
        data = prepare_data(configure("lstm", "arithmetic", SMALL, code=Code.open([file])))
        ids = data.config.vocabulary()
        operators = np.isin(data.train.ids, [ids[sign] for sign in "+-*"]).sum()
        assert ((data.train.ids == ids["("]).sum() == operators) == is_fully_bracketed


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """An LSTM and a tree model of a task that has functions too."""
    file = tmp_path_factory.mktemp("task") / "calls.py"
    text = ARITHMETIC.read_text().replace('"arithmetic"', '"calls"\n    functions = {"max": 2}')
    file.write_text(text.replace("results = {", 'results = {"max": max(left, right), '))
    return [untrained(preset, "calls", files=[file]) for preset in ("lstm", "tree-rnn")]


expressions = st.recursive(
    st.sampled_from("123"),
    lambda part: st.builds(
        str.format, st.sampled_from(["{} + {}", "{} * {}", "max ( {} , {} )", "( {} )"]), part, part
    ),
    max_leaves=6,
)


@given(expressions)
def test_each_position_stands_for_what_was_typed_there(calls, text):
    side, in_tree = (model.trace(text).sides[0] for model in calls)
    assert side.tokens == tuple(text.split())
    assert side.states.shape[1] == len(side)
    for position, (start, stop) in enumerate(side.spans.tolist()):
        if side.tokens[position] not in "(,)":
            assert text[start:stop] == side.tokens[position]
    assert clocks(side, in_tree)[:, -1].tolist() == [len(side), len(in_tree)]


def test_a_typed_bracket_stands_for_what_it_encloses(calls):
    side = calls[0].trace("(1 + 2) * max(3, 4)").sides[0]
    assert [side.name(position) for position in (4, 11)] == ["1 + 2", "max(3, 4)"]
    assert side.truths[4] == "3"
    assert side.nodes[0] == side.nodes[4] and side.truths[0] is None


def test_why_changes_the_typed_text_but_not_its_grouping(calls):
    lstm, tree = calls
    (flow,) = flows([lstm.trace("((1)) + 2 + 3")], (0, 0), "4")
    assert flow.position == 2
    assert flow.effects[0, 2] == pytest.approx(flow.outcome.shift, abs=1e-5)
    assert flows([tree.trace("1 + 2 + 3")], (0, 3), "*")
    with pytest.raises(InputError, match="no substitute"):  # 1 + 2 * 3 is another tree
        flows([lstm.trace("1 + 2 + 3")], (0, 3), "*")


def test_a_rewrite_leaves_the_other_typed_brackets_alone(calls, monkeypatch):
    asked = []

    def ask_all(model, questions, edits):
        asked.extend(question.texts[0] for question in questions)
        return verdict.ask_all(model, questions, edits)

    monkeypatch.setattr(rewrites, "ask_all", ask_all)
    rewrites.search(calls[0].trace("((1)) + max(1,3)*2"), calls[0].task.meaning.shorter)
    assert asked == ["((1)) + 3 *2", "((1)) + 1"]


def test_the_limit_counts_the_tokens_that_are_read():
    model = untrained("transformer", "trees", ATTACHMENT, context=8)
    fits, too_long = model.predict([HIGH, HIGH.replace("the map", "the big map")])
    assert fits.prediction and "at most 8 tokens, not 9" in too_long.notes[0]
    assert accuracy_on_attachment(model) == 0.5


@pytest.mark.parametrize("brackets", [False, True])
@pytest.mark.parametrize("preset", ["lstm", "transformer", "feedback"])
def test_crossing_arcs_leave_the_words_in_order(preset, brackets):
    data = prepared(preset, "trees", CROSSING, brackets=brackets)
    words = [word for word in tokens_read(built(data.config), CROSSED).split() if word not in "()"]
    assert words == "a parcel came yesterday with stamps".split()
    ids = data.config.vocabulary()
    in_file = [id_ for id_ in data.train.ids.tolist() if id_ in (ids["came"], ids["with"])]
    assert in_file == [ids["came"], ids["with"]] * len(data.train)


def test_a_stored_lstm_still_reads_the_parse():
    stored = ROOT / "tests" / "stored"
    model = engine.load(stored / "run-format-2-lstm")
    trace = model.trace("[MAX 2 9 ]")
    assert model.config.reads == "words and brackets"
    assert " ".join(trace.sides[0].tokens) == "( ( ( [MAX 2 ) 9 ) ] )"
    answer = json.loads((stored / "run-format-2-lstm-answer.json").read_text())
    assert trace.verdict.probabilities == pytest.approx(answer, abs=1e-6)


@pytest.mark.parametrize(
    ("preset", "task", "data", "text", "read"),
    [
        ("feedback", "trees", CROSSING, CROSSED, "a parcel with stamps came yesterday"),
        ("feedback", "arithmetic", None, "1 + 2", "( 1 ( + 2 ) )"),
        ("transformer", "arithmetic", None, "(1) + 2", "1 + 2 ) )"),
    ],
)
def test_a_config_from_before_the_setting_is_migrated_once(
    preset, task, data, text, read, tmp_path
):
    file = tmp_path / "config.json"
    prepared(preset, task, data, brackets=True).config.save(file)
    stored = json.loads(file.read_text())
    del stored["settings"]["brackets"], stored["tree_order"]
    file.write_text(json.dumps(stored))
    config = load_config(file)
    config.save(file)
    assert load_config(file) == config
    assert tokens_read(built(config.with_code([ARITHMETIC] if data is None else [])), text) == read


@pytest.mark.parametrize("name", ["same-depth.tsv", "same-depth.conllu"])
def test_more_siblings_do_not_make_a_tree_deeper(name):
    data = prepared("tree-lstm", "trees", CASES / "unsound" / name)
    task = data.config.find_task()
    reading = task.read_file(CASES / "unsound" / name)
    style = reading.convention.style
    assert {written_depth(example.texts[0], style) for example in reading.examples} == {2}


@pytest.mark.parametrize(
    ("text", "depth"),
    [
        ("word", 0),
        ("( a b c d e )", 1),
        ("( a ( b ( c d ) ) )", 3),
        ("(ROOT (S (NP (DT the) (JJ old) (NN owl)) (VP (VBZ sleeps))))", 2),
        ("(3 (2 very) (3 good))", 1),
        (CROSSED, 3),
    ],
)
def test_depth_is_that_of_the_tree_as_written(text, depth):
    assert written_depth(text, None) == depth


@pytest.mark.parametrize(
    "preset", ["transformer", "tree-lstm", "child-sum", "english", "english-transformer"]
)
def test_equal_inputs_get_their_own_dropout_masks(preset):
    changes = {} if preset.startswith("english") else dict(dropout=0.3)
    data = prepared(preset, "trees", ATTACHMENT, **changes)
    network = built(data.config).network
    twice = data.train.batch(np.array([0, 0]))
    first, second = network.encode(twice).numpy()
    close(first, second, 1e-6)
    first, second = network.train().encode(twice).numpy()
    assert np.abs(first - second).max() > 1e-3


def test_a_long_row_adds_work_to_its_own_batch_alone(tmp_path):
    rows = [f"{n % 2}\tthis is row {n}" for n in range(100)]
    (tmp_path / "rows.tsv").write_text("\n".join(["label\ttext", "1\t" + "word " * 2000, *rows]))
    data = prepared("lstm", "trees", tmp_path / "rows.tsv", batch_size=1)
    encoder = built(data.config).network.encoder
    sampler = BatchSampler(data.train, data.config.settings, 0)
    batches = (sampler.batch(step, sampler.rows(step)) for step in range(len(data.train)))
    calls = sorted(len(encoder.plan(batch).schedule.calls) for batch in batches)
    assert calls == [4] * (len(calls) - 1) + [2000]


@pytest.mark.parametrize(("name", "layer"), [("transformer", 1), ("feedback", 0)])
def test_a_whole_layer_and_the_counters_give_the_donors_answer(name, layer):
    model = engine.load(name)
    donor = model.trace("(a or b) and c", "a and c")
    side = donor.sides[0]
    states = [engine.Patch(0, layer, *each) for each in enumerate(side.states[layer])]
    counters = [engine.Patch(0, "counters", *each) for each in enumerate(side.counters)]

    def distance(edits):
        patched = model.trace("a and (b and d)", "a and c", edits=edits).sides[0]
        return np.abs(patched.states[-1] - side.states[-1]).max()

    assert distance(states + counters) < 1e-4
    assert distance(states) > 0.1


def test_only_a_model_with_counters_takes_a_patch_of_them():
    patch = engine.Patch(0, "counters", 0, [0.0])
    for name, cause in (("lstm", "no counters"), ("transformer", "a number for each head")):
        with pytest.raises(InputError, match=cause):
            engine.load(name).trace("a", "b", edits=[patch])


@pytest.mark.parametrize("name", ["same-depth.tsv", "same-depth.conllu"])
@pytest.mark.parametrize("preset", ["tree-lstm", "child-sum", "lstm"])
def test_every_model_is_broken_down_by_the_same_depths(preset, name):
    model = untrained(preset, "trees", ATTACHMENT)
    assert list(model.evaluate(CASES / "unsound" / name, by="depth")["by_depth"]) == ["2"]


@pytest.mark.parametrize("name", ["transformer", "feedback"])
def test_inside_follows_a_patch_of_the_counters(name):
    model = engine.load(name)
    patch = engine.Patch(0, "counters", 2, np.full(model.network.encoder.heads, 0.3))
    side = model.trace("a and b", "a", edits=[patch]).sides[0]
    scores, weight = side.scores[0, 0, 2], side.attention[0, 0, 2, 1]
    assert open_attention(side, AttentionCell(0, 0, 2, 1), scores, weight).agrees
