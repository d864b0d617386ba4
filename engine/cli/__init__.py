"""The command line, one module a command."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import engine
from engine import backends, streams
from engine.cli import download, evaluate, generate, heads, predict, preview, report, score, train
from engine.cli.explain import explain as explain_command
from engine.errors import COMMAND_LINE, InputError, UnreadableInput, explain, is_expected, spelling
from engine.training.timing import time_trial
from engine.training.worker import work_queue

_READ_LOGIC_BY_DEFAULT = ("predict", "explain", "render")
_OTHER_MODELS = (
    "The default model reads logic. For a sentence, give --model english; "
    "for a ListOps list, --model listops."
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"treelens {engine.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Explore tree models. `treelens [--code FILE] [--device NAME] [FILE]` opens the window.

    FILE is a document, a lesson, a run folder, a data file or hf:NAME. `python -m engine` runs the
    commands that draw no picture, and needs no Qt.

    The exit code is 0 on success or a requested stop, 1 if the training loss stops being finite,
    and 2 on bad input, a file that cannot be written or too little memory. Output is UTF-8. With
    --json, notes go to standard error, and layers and heads count from 0.
    """


def _list_devices() -> None:
    """Print the devices for the window, which cannot see torch's warning of a broken GPU."""
    on_torch = backends.named("torch")
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        devices = on_torch.devices()
    if complaints and devices == ["cpu"]:
        raise InputError(" ".join(str(complaints[0].message).split()))
    print(*devices)


def _uses_default_model(arguments: Sequence[str]) -> bool:
    names_a_model = any(word.partition("=")[0] == "--model" for word in arguments)
    return arguments[0] in _READ_LOGIC_BY_DEFAULT and not names_a_model


@spelling(COMMAND_LINE)
def main(arguments: Sequence[str] | None = None, **more_commands: Callable[..., Any]) -> int:
    """Run one command, and return its exit status. `explorer` adds the commands that need Qt."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_top)
    commands: dict[str, Callable[..., Any]] = {
        "predict": predict.predict,
        "explain": explain_command,
        "score": score.score,
        "preview": preview.preview,
        "train": train.train,
        "eval": evaluate.evaluate,
        "report": report.command(),
        "heads": heads.heads,
        "generate": generate.generate,
        "download": download.download,
    }
    for name, command in (commands | more_commands).items():
        app.command(name)(command)
    app.command("work-queue", hidden=True)(work_queue)
    app.command("list-devices", hidden=True)(_list_devices)
    app.command("time-trial", hidden=True)(time_trial)
    streams.use_utf8()
    if arguments is None:  # click would read them itself, and on Windows expand the ~ of "~a"
        arguments = sys.argv[1:]
    try:
        app(arguments, prog_name="treelens")
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except BrokenPipeError:  # as in `treelens generate | head`
        streams.silence(sys.stdout)
    except Exception as error:
        if not is_expected(error):
            raise
        print(f"treelens: {explain(error)}", file=sys.stderr)
        if isinstance(error, UnreadableInput) and _uses_default_model(arguments):
            print(_OTHER_MODELS, file=sys.stderr)
        return 2
    return 0
