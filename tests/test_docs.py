"""The manual's examples run, and what it lists exists."""

import re
import shlex
import shutil

import pytest

import engine
from engine import autograd, nn
from engine.models.presets import all_settings
from engine.tasks.logic import parse
from tests.support import CELL, ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(name):
    return PAGES[name].read_text("utf-8")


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
    table = text("input.md").split("|---|---|\n")[1].split("\n\n")[0]
    assert len([parse(example) for example in re.findall("`(.*?)`", table)]) > 30


def test_settings_public_names_and_the_cell_are_as_documented():
    for name, setting in all_settings().items():
        assert re.search(rf"\| `{name}` \|.*\| {re.escape(setting.meaning)}", text("commands.md"))
    for name in engine.__all__:
        assert re.search(rf"`(engine\.|model\.)?{name}\b", text("python.md"), re.IGNORECASE)
    for name in {*autograd.__all__, *nn.__all__}:
        assert f"`{name.removesuffix('_like')}" in text("api.md")
    assert CELL.read_text().split("\n", 2)[2] in text("study.md")
