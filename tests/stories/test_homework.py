"""A homework: why does a network trained on short formulas fail?"""

from tests.driver import Key


def test_a_homework(window):
    settings = "examples=15000 validation_size=200"
    (rnn,) = window.queue("tree-rnn", max_size=3, steps=100, settings=settings + " width=32")
    window.wait_for_state([rnn], "finished")
    window.press("Explore")
    window.header.suggestions.rng.seed(0)
    window.press("Find a failure")
    document, failure = window.document, window.document.texts
    assert (
        document.verdicts[window.window.pages.model_bar.model].prediction != document.question.truth
    )

    window.menu("Twice as long")
    picture, canvas = window.tab.picture, window.tab.canvas
    node, wrong = picture.flagged, picture.tables.wrong
    assert wrong[node] and not wrong[picture.trace.tree.first[node] : node].any()
    tip = "≠ marks the smallest part whose truth tables differ. The probe may be at fault"
    window.click(canvas, window.find(canvas, tip=tip))
    assert f"The tables differ in {wrong[node]} of 16 cases" in window.drawn()

    window.go("Gradients").player.speed.setValue(10)
    window.key(Key.Key_Home)
    window.key(Key.Key_Space)
    assert window.tab.chosen == (0, node) and "✓  they agree" in window.drawn()

    (worlds,) = window.queue("worlds", max_size=3, steps=400, settings=settings + " slots=48")
    window.wait_for_state([worlds], "finished")
    window.press("Explore")
    window.type(*failure)
    assert (
        document.verdicts[window.window.pages.model_bar.model].prediction == document.question.truth
    )
    results = window.go("Results")
    window.click_row(results.table_of_runs, rnn.name)
    window.click_row(results.table_of_runs, worlds.name, extend=True)
    longest = {curve.name: curve.points[-1].mean for curve in results.chart.curves}
    assert longest[worlds.name] > longest[rnn.name] + 0.2
