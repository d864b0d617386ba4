"""The manual's examples run, and its reference agrees with the code in both directions."""

import ast
import dataclasses
import inspect
import json
import re
import shlex
import shutil
import sys
import tomllib
import types

import msgspec
import numpy as np
import pytest
import typer

import engine
import explorer
from engine import autograd, nn, paths
from engine.models.presets import PRESETS, all_settings
from engine.runs.config import Config
from engine.runs.request import configure
from engine.tasks import logic
from engine.tasks.logic import parse, relation
from engine.tasks.logic.truth import RELATIONS
from explorer import views
from explorer.lessons import lesson
from explorer.state import stored
from tests.support import CELL, ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# What the manual lists is promised for good. These serve only Treelens itself, so it omits them.
PRIVATE_PARAMETERS = {"self", "progress", "max_weights"}
PRIVATE_VIEW_KEYWORDS = {"continuation", "point", "true_tree"}
PRIVATE_TENSOR_ATTRIBUTES = {"node"}


def text(name):
    return PAGES[name].read_text("utf-8")


def without_examples(prose):
    return re.sub("```.*?```", "", prose, flags=re.DOTALL)


def section(name, heading):
    """Up to the next heading of any level."""
    rest = re.split(rf"\n#+ {re.escape(heading)}\n", without_examples(text(name)))[1]
    return re.split(r"\n#+ ", rest)[0]


def table(prose, first_heading):
    """The cells of each row."""
    lines = prose.split(f"\n| {first_heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [[cell.replace("\\|", "|") for cell in line[2:-2].split(" | ")] for line in lines]


def quoted(prose):
    """All that is in backticks, outside the examples."""
    return [" ".join(span.split()) for span in re.findall("`([^`]*)`", without_examples(prose))]


def names_in(prose):
    return {match[0] for span in quoted(prose) if (match := re.match(r"\w[\w-]*", span))}


def keys(prose, first_heading):
    """The names in a table's first column."""
    return names_in(" ".join(row[0] for row in table(prose, first_heading)))


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("name", [n for n in PAGES if re.search("```(python|sh)\n", text(n))])
def test_examples_run(name, cli, tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CELL.parent, tmp_path, dirs_exist_ok=True)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text(name), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            command, _, file = line.partition(" > ")
            if "train" in command and not re.search("--steps|--resume", command):
                command += " --steps 5 --set examples=300"  # in place of minutes
            printed = cli(*shlex.split(command)[1:])
            assert printed
            if file:
                (tmp_path / file).write_text(printed)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_notation_in_the_table_parses():
    examples = [each for _, cell in table(text("input.md"), "Style") for each in quoted(cell)]
    assert len([parse(example) for example in examples]) > 30


def test_each_relation_has_its_name_and_a_true_example():
    rows = table(text("tour.md"), "Symbol")
    assert [(symbol.strip("`"), name) for symbol, name, *_ in rows] == list(RELATIONS.items())
    for symbol, _, _, a, b in rows:
        assert relation(*quoted(a + b)) == symbol.strip("`")


def test_the_cell_is_the_bundled_example():
    assert CELL.read_text().split("\n", 2)[2] in text("study.md")


# Presets and settings


def test_the_presets_and_bundled_models_are_listed():
    assert keys(text("results.md"), "Preset") == set(PRESETS)
    listed = text("commands.md").split("The bundled models are")[1].split(".\n")[0]
    assert names_in(listed) == {folder.name for folder in paths.BUNDLED_MODELS.iterdir()}


def values_of(setting):
    """As the table writes them."""
    if setting.choices:
        return ", ".join(f"`{choice}`" for choice in setting.choices)
    if setting.is_text:
        return "A path"
    return setting.allowed.split(" from ")[1].replace(" up", " or more")


def test_each_setting_has_its_presets_values_and_meaning():
    rows = table(section("commands.md", "Settings"), "Key")
    assert sorted(row[0].strip("`") for row in rows) == sorted(all_settings())
    for key, presets, values, meaning in rows:
        name = key.strip("`")
        described = {preset: PRESETS[preset].settings.described() for preset in PRESETS}
        real = {preset: each[name] for preset, each in described.items() if name in each}
        named = names_in(presets)
        assert named <= set(PRESETS), name
        assert (set(PRESETS) - named if presets.startswith("All") else named) == set(real), name
        usual, *others = values.split("; for ")
        exceptions = dict(other[1:].split("`, ") for other in others)
        for preset, setting in real.items():
            assert exceptions.get(preset, usual) == values_of(setting), (name, preset)
            assert meaning.startswith(setting.meaning), name


def test_the_numbers_given_for_slots_are_those_of_the_models():
    assert engine.load("worlds").config.settings.test_slots == 320
    assert engine.load("learned-stack").config.settings.test_slots == 320
    most = values_of(all_settings()["test_slots"]).split()[-1]
    assert f"320 by default, and at most {most} " in text("commands.md")


# Commands


@pytest.fixture
def commands(cli, monkeypatch):
    """The options of each command, as `treelens` has them."""
    apps = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, *_, **__: apps.append(app))
    cli("--help")
    return {
        name: [p for p in command.params if p.param_type_name == "option" and not p.hidden]
        for name, command in typer.main.get_command(apps[0]).commands.items()
        if not command.hidden
    }


def flags_in(prose):
    return {flag for span in quoted(prose) for flag in re.findall(r"(?<!\S)--?[a-z][a-z-]*", span)}


def test_each_command_has_a_section_with_just_its_options(commands):
    headings = re.findall("^## ([a-z]+)$", text("commands.md"), re.MULTILINE)
    assert sorted(headings) == sorted(commands)
    shared = table(section("commands.md", "Shared options"), "Option")
    assert all(names_in(users) <= set(commands) for _, users, _ in shared)
    for name, options in commands.items():
        documented = flags_in(section("commands.md", name))
        documented |= flags_in(" ".join(row[0] for row in shared if name in names_in(row[1])))
        assert documented == {flag for option in options for flag in option.opts}, name


def test_the_defaults_of_options_are_as_documented(commands):
    generate = {option.name: option.default for option in commands["generate"]}
    assert f"examples ({generate['count']} by default)" in section("commands.md", "generate")
    assert f"`--seed` is {generate['seed']} by default" in section("commands.md", "generate")
    run = configure("worlds")
    options = {
        quoted(row[0])[0].split()[0]: row[-1]
        for heading in ("Shared options", "train")
        for row in table(section("commands.md", heading), "Option")
    }
    assert f"`{run.backend}`, the default" in options["--backend"]
    assert f"`{run.device}` by default" in options["--device"]
    assert f" {run.seed} by default" in options["--seed"]
    assert f" {run.max_size} for logic" in options["--max-size"]


def test_python_trains_with_the_options_of_the_command(commands):
    flags = {flag[2:].replace("-", "_") for option in commands["train"] for flag in option.opts}
    assert set(inspect.signature(engine.train).parameters) == flags | {"settings"}


def test_json_has_the_documented_keys(cli, tmp_path):
    data = tmp_path / "rows.tsv"
    data.write_text(cli("generate", "--count", 3))
    for command, arguments, for_other_models in [
        ("predict", ["a", "b", "--model", "precedence"], {"value"}),
        ("explain", ["a", "b"], set()),
        ("preview", [data], set()),
        (
            "eval",
            ["learned-stack", "--data", data],
            {"pearson", "mse", "variance", "unknown_words", "by_output_length"},
        ),
    ]:
        printed = json.loads(cli(command, *arguments, "--json"))
        assert keys(section("commands.md", command), "Key") == {*printed, *for_other_models}


# Python


def parameters(source):
    """So that 1e-5 equals 1e-05, and one kind of quote another."""
    return ast.dump(ast.parse(f"def f{source}: pass"))


def signature_of(function):
    real = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in real if p.name not in PRIVATE_PARAMETERS]
    return str(inspect.Signature(bare))


def check_signatures(prose, functions, optional=()):
    """Wherever one of them is written with brackets, those hold its real parameters."""
    given = set()
    for span in quoted(prose):
        match = re.fullmatch(r"([\w.]+)(\(.*\))", span)
        if match and match[1] in functions:
            real = signature_of(functions[match[1]])
            assert parameters(match[2]) == parameters(real), f"{match[1]} takes {real}"
            given.add(match[1])
    assert given >= functions.keys() - set(optional)


def exported(module, prefix=""):
    return {prefix + name: getattr(module, name) for name in module.__all__}


def test_the_python_page_has_every_public_name_with_its_signature():
    page = text("python.md")
    functions = exported(engine, "engine.") | exported(explorer, "explorer.")
    mentioned = set(re.findall(r"\b(?:engine|explorer)\.\w+", page))
    results = {f"engine.{name}" for name in ("Model", "Trace", "Side", "Verdict")}
    assert mentioned | results == set(functions)
    assert {name.split(".")[1] for name in results} <= names_in(page)
    for name in ("predict", "score", "evaluate", "trace", "vectors"):
        functions[f"model.{name}"] = getattr(engine.Model, name)
    functions["trace.continuation"] = engine.Trace.continuation
    in_tables = {"engine.train", "engine.sweep", "engine.ExactTask", "explorer.figure"}
    check_signatures(page, functions, optional=results | in_tables)
    assert keys(page, "Argument") == set(inspect.signature(engine.load).parameters)


def test_the_documented_attributes_exist():
    page = text("python.md")
    fields = {field.name for field in dataclasses.fields(engine.Verdict)}
    assert keys(page, "`Verdict`") == fields | public(engine.Verdict)
    assert keys(page, "`Side`") <= public(engine.load("lstm").trace("a", "b").sides[0])
    assert keys(text("study.md"), "Give") <= public(engine.ExactTask) | {"name"}


def check_keywords(cells, defaults):
    """Each is written as `name`, or as `name=default`."""
    documented = dict(span.partition("=")[::2] for cell in cells for span in quoted(cell))
    assert documented.keys() == defaults.keys()
    for name, default in documented.items():
        assert not default or ast.literal_eval(default) == defaults[name], name


def test_figures_take_the_documented_keywords(qapp):
    page = section("python.md", "Pictures")
    check_keywords([row[0] for row in table(page, "Keyword")], explorer.figure.__kwdefaults__)
    rows = table(page, "View")
    headings = {f'`"{view.name}"`': view for view in views.all_views()}
    for name in views.NAMES:
        headings |= {f'`"{name}"`, `{form.name}=True`': form for form in views.forms_of(name)}
    assert {row[0] for row in rows} == set(headings)
    for heading, view in headings.items():
        defaults = msgspec.structs.asdict(view.options())
        check_keywords(
            [keywords for name, keywords, _ in rows if name == heading],
            {name: value for name, value in defaults.items() if name not in PRIVATE_VIEW_KEYWORDS},
        )


def test_recursive_and_logic_are_as_documented():
    from engine import recursive

    check_signatures(section("api.md", "`engine.recursive`"), exported(recursive))
    page = section("api.md", "`engine.tasks.logic`")
    check_signatures(page, exported(logic), optional={"ParseError"})
    assert set(logic.__all__) <= names_in(page)


def test_the_autograd_is_as_documented():
    names = " ".join(row[1] for row in table(section("api.md", "`engine.autograd`"), "Kind"))
    real = {name.removesuffix("_like") for name in autograd.__all__}
    real |= public(autograd.Tensor) - PRIVATE_TENSOR_ATTRIBUTES
    asides = {"_like", "rng", "np", "w", "keepdim"}
    assert names_in(names) - asides == real
    functions = exported(autograd) | {"backward": autograd.Tensor.backward}
    check_signatures(names, functions, optional=functions)


def test_the_layers_are_as_documented():
    page = section("api.md", "`engine.nn`")
    assert keys(page, "Name") == set(nn.__all__)
    check_signatures(page, exported(nn) | {"to": nn.Module.to}, optional={"Module"})
    assert names_in(dict(table(page, "Name"))["`Module`"]) == public(nn.Module)


# Stored files and the source


def test_stored_files_have_the_documented_keys():
    def fields(*structs):
        return {name for struct in structs for name in struct.__struct_fields__}

    page = text("formats.md")
    assert keys(page, "Key of `config.json`") == {"format", *fields(Config)}
    document = keys(section("formats.md", "A document"), "Key")
    assert document == {"format", *fields(stored.SavedState, stored.SavedModel)}
    assert keys(page, "Key of a page") == fields(lesson.Page)
    preferences = names_in(section("formats.md", "Settings")) - {"settings"}
    assert preferences == {"format", *fields(stored.Preferences)}


@pytest.mark.parametrize("package", ["engine", "explorer"])
def test_the_layout_lists_every_module_in_the_order_of_their_imports(package):
    block = re.search(rf"^{package}/.*\n((?:  .*\n)+)", text("architecture.md"), re.MULTILINE)[1]
    listed = re.findall(r"^  (\w+)", block, re.MULTILINE)
    files = [*ROOT.glob(f"{package}/[a-z]*.py"), *ROOT.glob(f"{package}/*/__init__.py")]
    assert set(listed) == {file.relative_to(ROOT).parts[1].removesuffix(".py") for file in files}
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    (layers,) = [c["layers"] for c in contracts["contracts"] if c.get("containers") == [package]]
    assert listed == [name for layer in reversed(layers) for name in layer.split(" | ")]


def example(heading):
    after = text("architecture.md").split(f"## {heading}")[1]
    return re.search("```python\n(.*?)```", after, re.DOTALL)[1]


def test_a_model_is_added_as_the_manual_says(qapp, monkeypatch):
    names = {}
    exec(example("Add a model"), names)
    monkeypatch.setitem(PRESETS, "bag", names["BAG"])
    model = engine.train("bag", steps=3, examples=200)
    trace = model.trace("a and b", "b and a")
    first, second = (side.states[0, -1] for side in trace.sides)
    assert first == pytest.approx(second, abs=1e-6) and first.any()  # a bag has no order
    for view in ("gradients", "why", "meanings"):
        assert explorer.figure(trace, view).table()[1:]


def test_a_view_is_added_as_the_manual_says(request, cli, qapp, tmp_path, monkeypatch):
    module = types.ModuleType("explorer.views.lengths")
    exec(example("Add a view"), vars(module))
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
