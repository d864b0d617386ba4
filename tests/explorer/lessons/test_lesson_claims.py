"""Each thing that a bundled lesson says about a model is computed here, from the page's state."""

from functools import cache

import pytest

import engine
from engine.analysis.attention import trace_attention
from engine.analysis.by_hand import Built
from engine.analysis.distance import relative_distance
from engine.analysis.exercises import Attempt, Exercise, Setting, mark
from engine.analysis.explanation import explain
from engine.analysis.meanings import variables_for
from engine.analysis.outputs import studied
from engine.analysis.probe import fit_probe, read_tables
from engine.analysis.stack import trace_stack
from engine.runs.folder import bundled_runs
from explorer.lessons.lesson import TOUR, bundled_lessons
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.setting import setting_of
from explorer.state.models import bundled_model
from explorer.views import get_view
from explorer.views.attention.scene import AttentionPicture
from tests.support import bundled, close

LOGIC_MODELS = {run.name: run for run in bundled_runs() if run.config().task == "logic"}


@cache
def lesson(number):
    return OpenLesson.read([TOUR, *bundled_lessons().values()][number])


class Claims:
    def __init__(self, number, title):
        (self.page,) = [page for page in lesson(number).pages if page.title == title]
        question = self.page.question
        self.words = self.page.text + (question.explanation if question else "")
        self.right = question and question.options and question.options[question.right]
        any_question = Exercise("output" if number == 7 else "truth", "?")
        self.trace = setting_of(any_question, self.page.state, lesson(number).folder).trace
        self.model, self.verdict = self.trace.model, self.trace.verdict

    def says(self, *texts):
        return all(text in self.words for text in texts)

    def mistakes(self):
        verdicts = {name: bundled(name).trace(*self.trace.texts).verdict for name in LOGIC_MODELS}
        return {name: v.prediction for name, v in verdicts.items() if v.prediction != v.truth}

    def missed(self):
        missed = trace_stack(self.trace, 0).agreement.missed
        return [self.trace.sides[0].node_name(node) for node in missed]


def accuracy(name, size):
    model = bundled(name)
    return f"{model.run.results(model.config).by_size(12)[size].accuracy:.0%}"


def test_the_tour():
    assert Claims(0, "Welcome").verdict.truth == "<"
    hard = Claims(0, "They can be wrong")
    assert hard.verdict.truth == "<" and hard.mistakes() == {"lstm": ">", "transformer": ">"}
    assert len(LOGIC_MODELS) == 9 and hard.says("Nine") and len(bundled_lessons()) == 7
    mend = explain(Claims(0, "Ask why").trace).diagnosis.mend
    assert (mend.was, mend.becomes, mend.verdict.prediction) == ("rain ∨ rain", "rain", "<")


def test_shift_and_reduce():
    counting = Claims(1, "Counting moves")
    assert counting.trace.sides[0].steps.count("reduce") == 3 and counting.right == str(10 - 1)
    assert Built(Claims(1, "Now you").trace, 0, "SSSRRSSRR").is_true_tree
    seven = Claims(1, "Seven answers")
    examples = [seven.model.trace(f"rain {word} wind", "not rain") for word in ("and", "or")]
    assert [trace.verdict.truth for trace in examples] == ["|", "v"]
    other = Claims(1, "The same words, another tree")
    built = Built(other.trace, 0, "SSSSRRR")
    assert other.verdict.prediction == "<" != built.verdict.prediction
    assert built.other_reading.texts[0] == "¬(rain ∧ wind)"
    for moves in ("SSSRSRR", "SSSRRSR", "SSRSRSR"):
        assert Built(other.trace, 0, moves).other_reading is None

    went = Claims(1, "Where the meaning went")
    states = Built(went.trace, 0, went.page.state.moves).states
    tables = read_tables(fit_probe(bundled_model(went.model.run)), states)
    assert (tables.row_names, tables.column_names) == (("rain",), ("wind",))
    assert tables.truth[-1].tolist() == [[False, False], [True, False]]
    assert (tables.reading[-1] > 0).tolist() == [[False, True], [True, True]]


def test_meaning_as_a_vector():
    assert Claims(2, "Two ways to say it").verdict.truth == "="
    numbers = Claims(2, "The model has only numbers")
    probe = fit_probe(bundled_model(numbers.model.run))
    assert not read_tables(probe, trace_stack(numbers.trace, 0)).wrong.any()
    assert numbers.says(f"reads {probe.accuracy.tables:.0%}", f"but {probe.control.tables:.0%}")

    near = Claims(2, "Same meaning, close vectors")
    distance = relative_distance(near.trace)
    opposite = relative_distance(near.model.trace(near.trace.texts[0], "a and b"))
    assert near.says(f"are: {distance:.2f},", f"grows to {opposite:.2f}")
    assert 0 < distance < opposite and near.right == "It would grow"

    own = Claims(2, "Say it another way")
    trace = own.model.trace(own.trace.texts[0], "not a and not b")
    assert trace.verdict.truth == "=" and relative_distance(trace) < 0.5


def test_the_map_of_meanings_gathers_equivalents_only_after_training():
    trace = Claims(2, "A map of meanings").trace
    view = get_view("meanings")
    assert variables_for(trace.model.task, trace.question) == ("a", "b")

    def spread_within_meanings(untrained):
        picture = view.picture(trace, 0, view.options(untrained=untrained))
        points = picture.meanings.map.points
        within = sum(
            points[rows].var(0).sum() * len(rows) for rows in picture.rows_meaning.values()
        )
        return within / len(points) / points.var(0).sum()

    assert spread_within_meanings(False) < 0.05 and spread_within_meanings(True) > 0.5


def test_attention():
    tree = Claims(3, "Is there a tree in there?")
    attention = trace_attention(tree.trace, 0, 0, False)
    scores = attention.subtree_scores
    assert scores.shape == (8, 8) and scores.argmax() == 2 * 8 + 1 and tree.right == "Head 2"
    assert tree.says(f"keeps {scores[2, 1]:.0%}", f"would keep {attention.uniform_score:.0%}")
    by_distance = AttentionPicture(attention, 2, 1).distance_score(2, 1)
    assert tree.says(f"near tokens alone {by_distance:.0%}")
    assert tree.trace.sides[0].attention.sum(-1) == pytest.approx(1, abs=1e-5)

    without = Claims(3, "Does that head matter?")
    assert without.trace.edits == (engine.Ablate(2, 1),)
    assert without.verdict.prediction == tree.verdict.prediction == tree.verdict.truth == "<"

    find = Claims(3, "Find a head that matters")
    needed = [
        (layer, head)
        for layer in range(8)
        for head in range(8)
        if find.model.trace(
            *find.trace.texts, edits=[engine.Ablate(layer, head)]
        ).verdict.prediction
        != "<"
    ]
    assert needed == [(0, 0)] and scores[0, 0] < scores[2, 1]
    first = explain(Claims(3, "Let Treelens do the search").trace).heads[0]
    assert (first.layer, first.head) == (0, 0)

    block = Claims(3, "The whole block")
    assert block.says("8 blocks") and len(block.trace.sides[0].residual["attention"]) == 8
    out = Claims(3, "Take a branch out")
    assert out.trace.edits == (engine.Ablate(0, part="attention"),)
    assert out.verdict.prediction == "#" and out.says("independent")
    for layer in range(1, 8):
        edit = engine.Ablate(layer, part="attention")
        assert out.model.trace(*out.trace.texts, edits=[edit]).verdict.prediction == "<"


def test_why_trees_generalise():
    assert {run.config().largest_size for run in LOGIC_MODELS.values()} == {6}
    short = Claims(4, "Short practice, long test")
    assert short.says("all nine are right") and len(LOGIC_MODELS) == 9 and not short.mistakes()
    long = Claims(4, "Twice as long")
    assert long.says(f"{long.trace.question.size} operators")
    assert long.verdict.prediction == long.verdict.truth == "<"
    assert (long.mistakes()["lstm"], long.mistakes()["transformer"]) == ("#", "#")

    chart = Claims(4, "Thousands of examples")
    assert chart.right == accuracy("lstm", 12)
    assert chart.says(
        f"lstm falls from {accuracy('lstm', 6)} at the cut-off to {accuracy('lstm', 12)}",
        f"transformer from {accuracy('transformer', 6)} to {accuracy('transformer', 12)}",
        f"tree-rnn is still at {accuracy('tree-rnn', 12)}",
    )
    part = Claims(4, "Why the tree model holds up").trace
    whole, alone = (trace_stack(part, side) for side in range(2))
    (node,) = [n for n in range(len(whole.side)) if whole.side.name(n) == alone.side.name(6)]
    close(whole.states[node], alone.states[-1], 1e-5)
    assert whole.limit == alone.limit  # so that the two strips look the same, too

    fool = Claims(4, "Fool it")
    pair = "(a or b) and ((c and a) or b)", "b"
    verdict = fool.model.trace(*pair).verdict
    assert fool.verdict.prediction == fool.verdict.truth
    assert fool.says(f"“{pair[0]}”") and verdict.prediction != verdict.truth


def test_a_model_finds_its_own_tree():
    before = Claims(5, "Before training")
    assert before.model.step == 0 and before.model.run.checkpoints() == [0, 87, 246, 1500]
    assert before.missed() == ["a ∧ b", "¬(a ∧ b)"] and before.right == "By luck"
    assert not before.trace.sides[0].decisions.argmax(1).any()  # it never chooses to reduce
    groping = Claims(5, "Groping for a rule")
    assert groping.says(f"{groping.model.step} steps") and len(groping.missed()) == 1

    found = Claims(5, "The rule is found")
    assert found.says(f"{found.model.step} steps") and not found.missed()
    reduces = zip(
        found.trace.question.sides[0], found.trace.sides[0].decisions.argmax(1), strict=True
    )
    assert {token for token, count in reduces if count == 2} == {")"}
    assert found.right == "A closing bracket"
    last = engine.load(found.model.run.path).trace(*found.trace.texts)
    assert not trace_stack(last, 0).agreement.missed

    long = Claims(5, "Does it generalise?")
    assert long.says(f"A has {long.trace.question.size},") and not long.missed()
    assert long.verdict.prediction == "<" and {"lstm", "transformer"} <= long.mistakes().keys()
    assert long.model.config.settings.steps > found.model.config.settings.steps
    bare = Claims(5, "Without the brackets")
    binding = bare.trace.binding
    assert binding["and"] > binding["or"] and bare.verdict.prediction == "#"
    moved = bare.model.trace(*bare.trace.texts, edits=[engine.Bind("or", binding["and"] + 0.3)])
    assert bare.right == "That A entails B" and moved.verdict.prediction == "<"
    figures = f"right {accuracy('learned-stack', 12)} of the time, and lstm {accuracy('lstm', 12)}"
    assert Claims(5, "What you have seen").says(figures)


@pytest.fixture(scope="module", autouse=True)
def folders_removed():
    yield
    lesson.cache_clear()


def test_a_language_from_14_examples():
    titles = "Fourteen examples", "A word with two neighbours", "Longer than any example"
    answers = "p p p", "pink Blue p", "o, o, o, p, g, p"
    for title, answer in zip(titles, answers, strict=True):
        page = Claims(7, title)
        setting, question = Setting(page.trace, 0), page.page.question
        attempt = Attempt(typed=answer, texts=page.trace.texts)
        assert mark(question, setting, attempt).is_right
        assert not mark(question, setting, attempt._replace(typed=f"{answer} g")).is_right
    examples = studied(page.model)
    assert [each.text for each in examples if "zek" in each.text] == ["zek"] and len(examples) == 14
    lengths = [len(each.text.split()) for each in examples]
    assert sum(length > 3 for length in lengths) == 4 and max(lengths) < page.trace.question.size

    for title in ("A transformer tries", "A model of rules tries"):
        assert not any(each.is_learned for each in studied(Claims(7, title).model))
    _, others = page.model.task.generator.fixed_split(None)
    right = {}
    for title in ("Fourteen ticks", "The rules that you found"):
        page = Claims(7, title)
        assert all(each.is_learned for each in studied(page.model))
        verdicts = page.model.predict([each.texts for each in others])
        right[page.right] = sum(each.prediction == each.truth for each in verdicts)
    assert (
        right["Fewer than 10"] < 10 and right["Its shape suits this language"] == len(others) == 586
    )
    assert (
        page.model.network.weight_count() < Claims(7, "Fourteen ticks").model.network.weight_count()
    )

    scan = Claims(7, "Would more examples help?")
    assert scan.verdict.prediction != scan.verdict.truth
    (walking,) = scan.model.predict(["walk around left twice"])
    assert walking.prediction == walking.truth
    train, _ = scan.model.task.generator.fixed_split("jump")
    assert len(set(train)) > 13_000
    models = scan.model, bundled("scan-templates")
    transformer, templates = (each.run.results(each.config).score().accuracy for each in models)
    assert transformer < 0.01 and templates == 1
