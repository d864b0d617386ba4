"""Write docs/reference.md from the code's own help: python tools/reference.py

Every name on that page is public, and must keep working in later releases.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import msgspec
import typer

import engine
import explorer
from engine import autograd, nn, paths, recursive
from engine.analysis.ablation import HeadRanking
from engine.analysis.class_probe import ClassProbe
from engine.analysis.exercises import KINDS, Exercise
from engine.analysis.explanation import Explanation
from engine.analysis.preference import PairExplanation
from engine.analysis.relations import RelationHeads
from engine.inference.surprisal import Score
from engine.inference.vectors import Nodes
from engine.models.encoder import Capability
from engine.models.presets import PRESETS, all_settings
from engine.parses.syntax import Syntax
from engine.runs import results
from engine.runs.config import Config
from engine.runs.items import Items
from engine.tasks import logic
from explorer import launch, views
from explorer.figures import Figure
from explorer.lessons import answers, lesson
from explorer.state import stored

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

# These classes also have members that serve only Treelens itself, so the public ones are listed.
MEMBERS = {
    engine.Model: "name labels step offers run.path config.reads "
    "predict() evaluate() trace() score() vectors() rules()",
    engine.Verdict: "prediction confidence truth probabilities notes parsed value",
    engine.Trace: "verdict texts sides binding continuation()",
    engine.Side: "tokens spans tree syntax steps decisions step_probabilities states gates "
    "gradients attention scores mask cross_attention counters residual lens block()",
    engine.ExactTask: "name labels atoms infix functions examples settings splits train_depth "
    "test_depth drops_brackets generate() value() apply() label()",
    Explanation: "answer sentence heads summary()",
    PairExplanation: "margin patching heads() lens() summary()",
    HeadRanking: "heads accuracy mse summary()",
    RelationHeads: "relations summary()",
    ClassProbe: "accuracy control majority n read()",
    Score: "text words spans surprisal total unknown method notes",
    Nodes: "vectors spans",
    Figure: "save() table()",
    Syntax: "words categories parents",
    recursive.Recursive: "embedding op forward() plan()",
}
WITHOUT_ARGUMENTS = {kind.__name__ for kind in MEMBERS if kind is not recursive.Recursive}
WITHOUT_ARGUMENTS |= {"ParseError", "Module", "CrossEntropyLoss", "ReLU", "Softmax", "Tanh"}
PRIVATE = {"self", "progress", "max_weights", "node", "continuation", "point", "true_tree"}

INTRODUCTION = """# Reference

Look a name up here, and then ask `treelens COMMAND --help`, or Python's `help()`, for its details.
`tools/reference.py` writes this page from the code."""


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(headings: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (headings, *rows)]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def commands() -> dict[str, Any]:
    """Return the commands as `treelens` has them, without running one."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call:
        launch.run_command([])
    found = typer.main.get_command(call.call_args.args[0]).commands
    return {name: command for name, command in found.items() if not command.hidden}


def command_table() -> str:
    def row(name: str, command: Any) -> tuple[str, str]:
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join([name, *(each.metavar or each.name.upper() for each in arguments)])
        return f"`{usage}`", " ".join(command.help.split("\n\n")[0].split())

    return table(("`treelens …`", "Does"), (row(*each) for each in commands().items()))


def preset_table() -> str:
    told_first = sorted(PRESETS.values(), key=lambda preset: not preset.is_told_tree)
    rows = ((f"`{preset.name}`", preset.title, preset.description) for preset in told_first)
    return table(("Preset", "In the window", "Its model"), rows)


def setting_table() -> str:
    """Settings that the same presets take stand together, and the first of them names those."""
    groups = defaultdict(list)
    for name, setting in all_settings().items():
        takers = tuple(n for n, preset in PRESETS.items() if name in preset.settings.described())
        groups[takers].append(setting)
    rows = []
    for takers, settings in sorted(groups.items(), key=lambda group: -len(group[0])):
        others = [name for name in PRESETS if name not in takers]
        if len(others) < len(takers):
            presets = f"All but {', '.join(others)}" if others else "All"
        else:
            presets = ", ".join(takers)
        for setting in settings:
            words = [word for word, value in setting.choices.items() if isinstance(value, str)]
            meaning = f"{setting.meaning} ({code(words)})" if words else setting.meaning
            rows.append((presets if setting is settings[0] else "", f"`{setting.name}`", meaning))
    return table(("Presets", "Key", "Meaning"), rows)


def signature(name: str, function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in PRIVATE]
    return name + str(inspect.Signature(bare))


def exported(module: ModuleType) -> list[str]:
    def is_called(name: str) -> bool:
        if module is autograd:  # the others are called as in PyTorch
            return name in ("tensor", "gradcheck")
        return name not in WITHOUT_ARGUMENTS

    return members(module, (f"{name}()" if is_called(name) else name for name in module.__all__))


def members(owner: type | ModuleType, names: Iterable[str]) -> list[str]:
    """A name that ends in brackets gets its parameters."""
    return [
        signature(name[:-2], getattr(owner, name[:-2])) if name.endswith("()") else name
        for name in names
    ]


def public(kind: type) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("_") and name not in PRIVATE]


def python_table() -> str:
    modules = engine, explorer, logic, recursive, nn, autograd
    rows = [(module.__name__, exported(module)) for module in modules]
    rows += [(kind.__name__, members(kind, names.split())) for kind, names in MEMBERS.items()]
    for kind, method in ((nn.Module, "to"), (autograd.Tensor, "backward")):
        names = [f"{name}()" if name == method else name for name in public(kind)]
        rows.append((kind.__name__, members(kind, names)))
    rows.append(("Block, MultiHeadSelfAttention", members(nn.Block, ["forward()"])))
    rows.append(("Model.offers", [f'"{each}"' for each in Capability]))
    return table(("In", "Names"), ((f"`{place}`", code(names)) for place, names in rows))


def view_keywords() -> dict[str, dict[str, Any]]:
    """Return the keywords of each view with their defaults, by the arguments that choose it."""
    found = {}
    for view in views.all_views():
        found[f'"{view.name}"'] = view
        found |= {f'"{view.name}", {form.name}=True': form for form in views.forms_of(view.name)}
    defaults = {name: msgspec.structs.asdict(view.options()) for name, view in found.items()}
    return {
        name: {key: value for key, value in each.items() if key not in PRIVATE}
        for name, each in defaults.items()
    }


def view_table() -> str:
    rows = [
        (f"`{name}`", code(k if v is None else f"{k}={v!r}" for k, v in keywords.items()))
        for name, keywords in view_keywords().items()
    ]
    return table(("View of `explorer.figure`", "Its own keywords"), rows)


def stored_table() -> str:
    kinds = {
        "`config.json`": Config,
        "`results.json`": results._Stored,
        "Its `items`": Items,
        "Its `training`": results.Training,
        "A document": stored.SavedState,
        "Each of its `models`": stored.SavedModel,
        "A lesson's page": lesson.Page,
        "Its `question`": Exercise,
        "A student's file": answers.AnswerSheet,
        "Each of its `answers`": answers.Answer,
        "`settings.json`": stored.Preferences,
    }
    rows = (
        (name, code(kind.__struct_fields__), f"`{kind.__module__.replace('.', '/')}.py`")
        for name, kind in kinds.items()
    )
    return table(("In", "Keys", "Explained in"), rows)


def page() -> str:
    bundled = sorted(folder.name for folder in paths.BUNDLED_MODELS.iterdir())
    parts = [
        INTRODUCTION,
        "## Commands",
        command_table(),
        "## Presets",
        preset_table(),
        f"These models come trained: {code(bundled)}.",
        "## Settings",
        "Change one with `--set KEY=VALUE`. The Train tab shows each preset's defaults.",
        setting_table(),
        "## Python",
        python_table(),
        view_table(),
        "## Stored files",
        stored_table(),
        f"A question's `kind` is one of {code(KINDS)}.",
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
