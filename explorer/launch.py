"""The `treelens` command. Imports are late, so that each half loads only what it needs."""

import argparse
import sys
from pathlib import Path

from engine import streams
from explorer import preflight

COMMANDS = (
    "predict",
    "explain",
    "score",
    "preview",
    "train",
    "eval",
    "report",
    "heads",
    "generate",
    "download",
    "render",
    "mark",
)


def _names_a_file(arguments: list[str]) -> bool:
    if len(arguments) != 1 or arguments[0] in COMMANDS or arguments[0].startswith("-"):
        return False
    return Path(arguments[0]).exists() or not arguments[0].isalpha()  # else a mistyped command


def _leading_options(arguments: list[str]) -> tuple[list[Path], str | None, list[str]]:
    """Return the window's `--code` and `--device`, and the rest. A command reads its own."""
    if arguments and arguments[0] in COMMANDS:
        return [], None, arguments
    parser = argparse.ArgumentParser("treelens", add_help=False, allow_abbrev=False)
    parser.add_argument("--code", action="append", type=Path, default=[])
    parser.add_argument("--device")
    known, others = parser.parse_known_args(arguments)
    if others and others[0] in COMMANDS:
        own = [f"--code={file}" for file in known.code]
        own += [f"--device={known.device}"] if known.device else []
        return [], None, [others[0], *own, *others[1:]]
    return known.code, known.device, others


def opens_window(arguments: list[str]) -> bool:
    *_, others = _leading_options(arguments)
    return not others or _names_a_file(others)


def _why_no_window() -> str | None:
    from engine import optional

    try:
        optional.require("qt")
    except optional.NotInstalled as error:
        return str(error)
    return preflight.problem()


def run_command(arguments: list[str]) -> int:
    """Run one of the engine's commands, or of those that the explorer adds."""
    from engine import cli
    from engine.cli import report
    from explorer.lessons.command import mark
    from explorer.render import draw_report, render

    return cli.main(arguments, render=render, mark=mark, report=report.command(draw_report))


def main() -> int:
    streams.use_utf8()
    code, device, arguments = _leading_options(sys.argv[1:])
    if not opens_window(sys.argv[1:]):
        return run_command(arguments)
    file = Path(arguments[0]) if arguments else None
    is_missing = file and not file.exists() and not arguments[0].lower().startswith("hf:")
    problem = f"{file}: there is no such file" if is_missing else _why_no_window()
    if problem:
        print(f"treelens: {problem}", file=sys.stderr)
        return 2
    from explorer.app.application import run

    return run(file, code, device)
