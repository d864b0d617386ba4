"""How quickly the window answers. Needs a display: xvfb-run python -m tests.benchmarks.window"""

import itertools
import json
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from engine import paths
from engine.analysis.failures import random_input
from engine.runs.folder import Run
from explorer.app.application import open_window, wait_until_closed
from explorer.state.jobs import Job
from explorer.state.second_core import SecondCore
from tests.support import engine_process, wait_for

LAUNCH = """
import os, sys
from explorer import launch
from explorer.views.stack.scene import StackScene
paint = StackScene.__call__
StackScene.__call__ = lambda *arguments: (paint(*arguments), os._exit(0))
launch.main()
"""
VIEWS = "Stack", "Batch", "Attention", "Gradients"


def milliseconds(action):
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def show(what, times):
    print(f"{what:<52} median {statistics.median(times):7.1f} ms, worst {max(times):7.1f} ms")


def settle(ignored=None):
    while any(job.busy and job is not ignored for job in window.findChildren(Job)):
        application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    application.processEvents()


def idle(duration):
    loop = QEventLoop()
    QTimer.singleShot(duration, loop.quit)
    loop.exec()


def longest_block(action):
    ticks, timer = [time.perf_counter()], QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    action()
    settle()
    timer.stop()
    ticks.append(time.perf_counter())
    return 1000 * max(b - a for a, b in itertools.pairwise(ticks))


def load(size, seed=0):
    document.load(sorted(random_input(document.models[0], size, seed), key=len, reverse=True))
    settle()


def keystroke(number, ignored=None):
    """Types over the first variable."""
    field.setSelection(next(i for i, c in enumerate(field.text()) if c.isalpha()), 1)
    QTest.keyClick(field, "ab"[number % 2])
    settle(ignored)  # which paints


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_attention():
    """In a process of its own, as the peak is that of the whole process."""
    window.show_tab("Attention")
    document.load(["~" * 510 + "a", "b"])
    settle()
    assert len(document.question.trees[0]) == 1021 and window.tab.picture
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"Attention on 1,021 tokens: a peak of {peak:.0f} MB (under 700)", flush=True)


def keystrokes(title):
    first, whole = [], []
    for number in range(40):
        first.append(milliseconds(lambda n=number: keystroke(n, document.answering_others)))
        whole.append(first[-1] + milliseconds(settle))
    show(f"{title}: keystroke to picture and one verdict", first)
    show(f"{title}: keystroke to every verdict", whole)


def interaction():
    for title in VIEWS:
        window.show_tab(title)
        load(12)
        keystrokes(title)
    for title in ("Stack", "Batch", "Gradients", "Block"):
        if title == "Block":
            QTest.keyClick(window.show_tab("Attention"), "b")
        else:
            window.show_tab(title)
        playhead = window.tab.playhead
        load(50)

        def frame(n, playhead=playhead):
            playhead.seek(playhead.steps * n / 200 + 0.01)
            application.processEvents()

        show(
            f"{title}: animation frame, 50 operators",
            [milliseconds(lambda n=n: frame(n)) for n in range(200)],
        )
    QTest.keyClick(window.tab, "m")
    for title in VIEWS:
        window.show_tab(title)
        blocks = []
        for text in (random_input(document.models[0], 3050, 1), ["~" * 5000 + "a"]):
            load(3)
            application.clipboard().setText(max(text, key=len))
            field.selectAll()
            blocks.append(longest_block(field.paste))
            assert len(document.question.trees[0]) >= 10_000
        show(f"{title}: longest block, pasting 10,000 nodes", blocks)
    window.show_tab("Stack")
    load(12)
    sizes = []
    for number in range(1101):
        keystroke(number)
        sizes.append(resident_megabytes())
    print(f"Memory over 1,000 edits: {sizes[100]:.1f} MB to {sizes[-1]:.1f} MB")


def after_a_long_paste():
    """The next keystroke replaces it all, while the paste is at each stage of being worked on."""
    for title in VIEWS:
        window.show_tab(title)
        waits = []
        for pause in (0, 200, 700, 2000):
            load(3)
            application.clipboard().setText("~" * 6000 + "a")
            field.selectAll()
            field.paste()
            idle(pause)
            field.selectAll()
            waits.append(milliseconds(lambda: (QTest.keyClick(field, "b"), settle())))
            assert len(document.question.trees[0]) == 1 and window.tab.picture
        show(f"{title}: keystroke after 12,000 nodes (under 300)", waits)


def many_runs():
    for number in range(200, 300):
        shutil.copytree(Run.find("tree-rnn").path, paths.runs_folder() / f"run-{number}")
    for title, seeds in (("300 runs in 30 groups", 10), ("300 different runs", 1)):
        for number in range(300):
            run = Run(paths.runs_folder() / f"run-{number}")
            config = json.loads(run.config_file.read_text())
            group, config["seed"] = divmod(number, seeds)
            config["settings"]["steps"] = 1000 + group
            run.config_file.write_text(json.dumps(config))
            run.lock_file.touch()
        table = window.show_tab("Results").table_of_runs
        window.runs.refresh()
        settle()
        times = []
        for _ in range(5):
            table.clearSelection()
            settle()
            times.append(milliseconds(lambda table=table: (table.selectAll(), settle())))
            assert len(table.selection) >= 300 and len(window.tab.chart.curves) == 10
        show(f"Selecting {title} (under 300)", times)
    for title in ("Results", "Train"):
        window.show_tab(title)
        idle(3000)
        start = time.process_time()
        idle(15_000)
        share = (time.process_time() - start) / 15
        print(f"{title}: idle with 300 runs, {share:.1%} of a core (under 2%)")


def closing_during_an_export():
    window.show_tab("Stack")
    load(50)
    window.exporter.write(paths.home() / "stack.gif")
    idle(500)

    def close():
        window.exporter.abandon()
        QTimer.singleShot(0, window.close)
        wait_until_closed(window)

    show("Closing during a GIF export", [milliseconds(close)])


def runs():
    for title in ("Train", "Results"):
        show(
            f"{title}: longest block, opening it",
            [longest_block(lambda title=title: window.show_tab(title))],
        )
    for number in range(200):
        run = Run(shutil.copytree(Run.find("tree-rnn").path, paths.runs_folder() / f"run-{number}"))
    steps = (
        {"kind": "step", "step": n, "loss": 1 / (1 + n / 999) + n % 7 / 99, "seconds": n}
        for n in range(100_000)
    )
    run.events_file.write_text("".join(json.dumps(step) + "\n" for step in steps))
    os.utime(run.config_file)
    show("Listing 200 runs", [milliseconds(lambda: (window.runs.refresh(), settle()))])
    assert window.tab.table_of_runs.topLevelItemCount() > 200
    show(
        "Longest block, opening a run of 100,000 events",
        [longest_block(lambda: window.show_tab("Train"))],
    )
    assert len(window.tab.monitor.history.steps) == 100_000
    show("Drawing its curves", [milliseconds(window.tab.monitor.repaint) for _ in range(20)])


def stop(preset, how):
    run = Run(paths.home() / f"{preset}-{how}")
    process = engine_process(
        "train", "--model", preset, "--out", run.path, "--set", "examples=9000"
    )
    wait_for(lambda: len(run.checkpoints()) > 1)
    ask = run.request_stop if how == "STOP" else lambda: process.send_signal(getattr(signal, how))
    return milliseconds(lambda: (ask(), process.wait()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TREELENS_HOME"]:
        if not sys.argv[1:]:
            subprocess.run([sys.executable, "-m", __spec__.name, "attention"], check=True)
            launch = [sys.executable, "-c", LAUNCH]
            times = [milliseconds(lambda: subprocess.run(launch, check=True)) for _ in range(5)]
            show("Launch to the example drawn", times)
        application = QApplication([])
        window = open_window(None)
        window.resize(1280, 720)
        document, field = window.document, window.header.fields[0]
        document.second_core = SecondCore()  # as the `treelens` command has
        QTest.qWait(2500)
        if sys.argv[1:] == ["attention"]:
            long_attention()
            os._exit(0)
        interaction()
        after_a_long_paste()
        runs()
        many_runs()
        closing_during_an_export()
        show(
            "Stop to saved and gone",
            [
                stop(p, how)
                for p in ("worlds", "transformer")
                for how in ("STOP", "SIGINT", "SIGTERM")
            ],
        )
