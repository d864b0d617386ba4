"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import inspect
import json
import operator
import re
import runpy
import shlex
import shutil
import sys
import types

import numpy as np
import pytest

import engine
import explorer
from engine.models.presets import PRESETS
from engine.tasks.logic import parse, relation
from engine.tasks.logic.truth import RELATIONS
from explorer import views
from tests.support import CELL, ROOT
from tools import reference

DOCS = ROOT / "docs"
FILES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
PAGES = {page.name: page for page in FILES}


def text(name):
    return PAGES[name].read_text("utf-8")


def table(prose, first_heading):
    """The cells of each row."""
    lines = prose.split(f"\n| {first_heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [[cell.replace("\\|", "|") for cell in line[2:-2].split(" | ")] for line in lines]


def quoted(prose):
    return re.findall("`([^`]*)`", prose)


@pytest.mark.parametrize("name", [n for n in PAGES if re.search("```(python|sh)\n", text(n))])
def test_examples_run(name, cli, tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CELL.parent, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "assets" / "pairs", tmp_path / "assets" / "pairs")
    for file, heading, rows in re.findall(r"`(\w+\.csv)`.*\n\n```csv\n(.*\n)([^`]*)", text(name)):
        more = [rows.replace("The ", f"The {n}th ") for n in range(30)]  # enough to split
        (tmp_path / file).write_text("".join([heading, *more]))
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text(name), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            if "train" in line and not re.search("--steps|--resume", line):
                line += " --steps 5 --set examples=300"  # in place of minutes
            assert cli(*shlex.split(line)[1:])


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_notation_in_the_table_parses():
    examples = [each for _, cell in table(text("data.md"), "Style") for each in quoted(cell)]
    assert len([parse(example) for example in examples]) > 20


def test_each_relation_has_its_name_and_a_true_example():
    rows = table(text("tour.md"), "Symbol")
    assert [(symbol.strip("`"), name) for symbol, name, *_ in rows] == list(RELATIONS.items())
    for symbol, _, a, b in rows:
        assert relation(*quoted(a + b)) == symbol.strip("`")


def test_every_picture_is_shown_and_every_page_is_listed():
    manual = "".join(map(text, PAGES))
    assert [file.name for file in DOCS.glob("images/*") if f"/{file.name})" not in manual] == []
    assert [name for name in PAGES if f"{name})" not in text("README.md")] == ["README.md"]


def test_the_reference_is_up_to_date():
    assert text("reference.md") == reference.page(), "run python tools/reference.py"


def test_the_public_members_exist():
    from engine.recursive import Recursive, RNNOp

    trace = engine.load("lstm").trace("a", "b")
    things = [
        trace,
        trace.model,
        engine.explain(engine.load("shakespeare").trace("he is", "he are")),
        runpy.run_path(CELL.with_name("fuzzy.py"))["TASK"],
        Recursive(RNNOp, 5, 4, padding_idx=4),
    ]
    for kind, names in reference.MEMBERS.items():
        thing = next((thing for thing in things if isinstance(thing, kind)), None)
        for name in names.replace("()", "").split():
            if not hasattr(kind, name) and name not in inspect.get_annotations(kind):
                operator.attrgetter(name)(thing)


def test_the_help_names_every_keyword_of_a_view():
    explained = set(re.findall(r"`(\w+)", explorer.figure.__doc__))
    keywords = {keyword for each in reference.view_keywords().values() for keyword in each}
    assert keywords - explained == set()


def test_the_help_names_every_key_of_the_json(cli, tmp_path):
    data = tmp_path / "rows.tsv"
    data.write_text(cli("generate", "--count", 3))
    commands = reference.commands()
    for command, *arguments in [
        ("predict", "a", "b", "--model", "precedence"),
        ("explain", "a", "b"),
        ("score", "a", "--model", "shakespeare"),
        ("heads", "feedback", "--data", data),
        ("preview", data),
        ("eval", "learned-stack", "--data", data),
        ("report", "lstm"),
    ]:
        printed = json.loads(cli(command, *arguments, "--json"))
        explained = re.findall(r"\w+", commands[command].help.split("--json", 1)[1])
        assert printed.keys() - set(explained) == set(), command


def test_python_trains_with_the_options_of_the_command():
    options = [option for option in reference.commands()["train"].params if not option.hidden]
    flags = {flag[2:].replace("-", "_") for option in options for flag in option.opts}
    assert set(inspect.signature(engine.train).parameters) == flags | {"settings"}


def test_a_model_is_added_as_the_manual_says(qapp, monkeypatch):
    names = runpy.run_path(DOCS / "examples" / "bag.py")
    monkeypatch.setitem(PRESETS, "bag", names["BAG"])
    model = engine.train("bag", steps=3, examples=200)
    trace = model.trace("a and b", "b and a")
    first, second = (side.states[0, -1] for side in trace.sides)
    assert first == pytest.approx(second, abs=1e-6) and first.any()  # a bag has no order
    for view in ("gradients", "why", "meanings"):
        assert explorer.figure(trace, view).table()[1:]


def test_a_view_is_added_as_the_manual_says(request, cli, qapp, tmp_path, monkeypatch):
    module = types.ModuleType("explorer.views.lengths")
    exec((DOCS / "examples" / "lengths.py").read_text("utf-8"), vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(views, "NAMES", (*views.NAMES, "lengths"))

    cli("render", "lengths", "not a", "b", "-o", tmp_path / "lengths.svg")
    assert "not " in (tmp_path / "lengths.svg").read_text("utf-8")
    window = request.getfixturevalue("window")
    window.go("Lengths")
    side = window.tab.trace.sides[0]
    lengths = np.sqrt((side.states[-1] ** 2).sum(1))
    rows = [f"{token}  {length:.2f}" for token, length in zip(side.tokens, lengths, strict=True)]
    assert [text for text in window.drawn() if text != "?"] == rows
    assert [row[1] for row in window.tab.table()[1:]] == pytest.approx(lengths)
