"""What the Results and Train tabs say, on screen and in their files."""

import re
from collections import Counter

import engine
from engine.analysis import comparison
from engine.runs.events import Validation, latest
from engine.runs.results import Results
from explorer.draw.export import picture_bytes
from explorer.experiments.chart import Slots
from tests.engine.analysis.test_reports import prices
from tests.support import close, tiny_config


def exported_text(tab):
    svg = picture_bytes(tab.figure(), ".svg").decode()
    return " ".join(" ".join(re.findall(r">([^<>]+)</text>", svg)).split())


def colours(chart):
    lines = [item for item in chart.plot.listDataItems() if hasattr(item, "scatter")]
    pairs = zip(chart.curves, lines, strict=False)
    return {curve.name: line.opts["pen"].color().name() for curve, line in pairs}


def test_a_run_keeps_its_name_and_its_colour(window):
    tab = window.go("Results")
    together = colours(tab.chart)
    assert len(set(together.values())) == 9
    for name in ("transformer", "tree-gated"):
        window.click_row(tab.table_of_runs, name)
        assert colours(tab.chart) == {name: together[name]}
    window.click_row(tab.table_of_runs, "listops")
    assert window.drawn(tab.chart.legend)[0] == "listops"


def test_no_two_curves_of_a_chart_share_a_colour():
    results = Results(Counter({(1, "#", "#"): 1}), 0.0)
    runs = [comparison.TestedRun.of(tiny_config(lr=n / 100), results) for n in range(1, 25)]
    curves, slots = comparison.curves(runs), Slots()
    alone = [slots.of([curve])[0] for curve in curves]
    assert slots.of(curves[9::-1]) == alone[9::-1] and len(set(alone[:12])) == 12
    assert len(set(slots.of([*curves[:5], *curves[12:17]]))) == 10


def test_a_point_shows_how_sure_it_is_and_the_file_says_all_that_the_tab_does(window):
    tab = window.go("Results")
    window.click_row(tab.table_of_runs, "english")
    bars = next(i for i in tab.chart.plot.listDataItems() if i.opts["connect"] == "pairs")
    last = tab.chart.curves[0].points[-1]
    assert (last.examples, round(last.mean, 2)) == (3, 0.67)
    close(bars.getData()[1][-2:], [20.77, 93.85], 1e-3)
    text = exported_text(tab)
    assert "Tested on dev.txt. Given as input: words." in tab.notes.text()
    assert tab.notes.text() in text and "bars: 95% interval" in text and "47.0% in all" in text


def test_a_regression_has_no_accuracy_in_either_tab(window, tmp_path):
    options = dict(task="trees", label_column="label", numeric=True, width=8, steps=10)
    model = engine.train("lstm", data=prices(tmp_path / "prices.tsv", 120, 0), **options)
    found = model.evaluate()
    tab = window.go("Results")
    window.wait_for_state([model.run], "finished")
    window.click_row(tab.table_of_runs, model.name)
    assert tab.table_of_runs.selectedItems()[0].text(2) == f"r {found['pearson']:.3f}"
    total = f"r {found['pearson']:.3f}, MSE {found['mse']:,.0f} in all"
    assert total in window.drawn(tab.chart.legend) and "ANSWERS" in window.drawn(tab.confusion)
    rows = model.results().answered
    worst = max((row.numbers for row in rows), key=lambda pair: abs(pair[0] - pair[1]))
    shown = tab.mistakes.topLevelItem(0).text(1).replace(",", "").split()[1::2]
    close(list(map(float, shown)), worst, 1e-3)
    assert "accuracy" not in exported_text(tab).lower()

    tab = window.go("Train")
    window.until(lambda: len(tab.monitor.validations))
    text = exported_text(tab)
    assert "PEARSON" in text and "accuracy" not in text.lower() and "accuracy" not in tab.table()[0]
    for said in (
        "line: training; dots: validation",
        "prices.tsv",
        "reads words",
        model.name,
    ):
        assert said in text
    last = [event for event in latest(model.run.events_file) if isinstance(event, Validation)][-1]
    assert tab.table()[-1][3:5] == (last.pearson, last.mse) and "MSE" in text
