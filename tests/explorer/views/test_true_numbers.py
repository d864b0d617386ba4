"""Axes show true numbers, and a regression is shown by its value and its error."""

import json
import re
from collections import Counter

import engine
import explorer
from engine.analysis import comparison
from engine.analysis.meanings import population_for
from engine.analysis.patching import flows
from engine.inference.edits import Ablate
from engine.runs.results import Results
from explorer.draw import theme
from explorer.experiments.paper import figure_bytes
from explorer.experiments.plots import Plot
from explorer.views.why import scene
from explorer.views.why.flow import FlowPicture
from tests.engine.analysis.test_reports import prices
from tests.support import bundled, close, tiny_config


def svg_texts(svg):
    return [text.strip() for text in re.findall(r">([^<>]+)</text>", svg)]


def regression(folder, preset):
    options = dict(task="trees", label_column="label", numeric=True, width=8, steps=10)
    return engine.train(preset, data=prices(folder / "prices.tsv", 120, 0), **options)


def curves_of(counts, config, **more):
    results = Results(Counter(counts), 0.0, "test", [], "test", [], **more)
    return comparison.curves([comparison.TestedRun.of(config, results)])


def test_a_new_theme_does_not_rescale_an_axis(window):
    plot = window.go("Results").findChild(Plot)
    plot.setYRange(0, 0.2)
    window.window.appearance.choose(theme.DARK)
    assert plot.getAxis("left").autoSIPrefixScale == 1


def test_wide_numbers_are_all_on_the_axis_of_a_report(qtbot, tmp_path):
    numbers = [(3, 0.0, 350_000.0), (3, 10.0, 350_010.0)]  # an MSE of 1.225e11
    config = regression(tmp_path, "lstm").config
    curves = curves_of({(3, "0", "1"): 2}, config, numbers=numbers, squared_error=1.225e11)
    assert "1.5e+11" in svg_texts(figure_bytes(curves, ".svg", (5.5, 3.2)).decode())


def test_the_baseline_of_a_single_size_is_a_line(window):
    chart = window.go("Results").chart
    chart.curves = curves_of({(3, "<", "<"): 3, (3, ">", "<"): 1}, tiny_config())
    chart.with_published = False
    chart.draw()
    x, y = chart.plot.listDataItems()[-1].getData()
    assert x[0] < 3 < x[-1] and set(y) == {75}


def test_the_key_to_the_dots_has_a_line_of_its_own(window):
    window.document.open_run(bundled("english").run)
    window.settle()
    tab = window.go("Stack")
    assert "Red (−) is rated negative, green (+) positive" in window.drawn(tab.canvas)


def test_a_regression_is_explained_by_its_value_and_its_error(tmp_path, cli, qtbot):
    model = regression(tmp_path, "transformer")
    found = engine.rank_heads(model)
    errors = [head.mse for head in found.heads]
    assert found.accuracy is None and errors == sorted(errors, reverse=True)
    close(found.mse, model.evaluate()["mse"], 1e-5)
    close(errors[0], model.evaluate(edits=[Ablate(*found.heads[0][:2])])["mse"], 1e-5)
    assert "accuracy" not in json.dumps(found.summary()) + scene.ranking_over_data(found).about
    close(scene.ranking_over_data(found).heads[0].effect, 1 - errors[0] / found.mse)
    printed = cli("heads", model.run.path)
    assert "MSE without it" in printed and "ccuracy" not in printed

    trace = model.trace("( a b )")
    (flow,) = flows([trace], (0, 0), "c")
    assert FlowPicture(flow).story.endswith(f"says {model.trace('( c b )').verdict.value:,.0f}.")
    value = f"{trace.verdict.value:,.0f}"
    assert f"says {value};" in engine.explain(trace).answer
    assert value in cli("predict", "( a b )", "--model", model.run.path)
    explorer.figure(trace, "attention").save(tmp_path / "attention.svg")
    assert value in svg_texts((tmp_path / "attention.svg").read_text("utf-8"))
    population = population_for(model, ())
    assert population.kind == "nearest grade" and not population.is_true
