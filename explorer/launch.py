"""The `treelens` command. Imports are late, so that each half loads only what it needs."""

import sys
from pathlib import Path

from explorer import preflight

_COMMANDS = (
    "predict",
    "explain",
    "preview",
    "train",
    "eval",
    "heads",
    "generate",
    "download",
    "render",
)


def _names_a_file(arguments: list[str]) -> bool:
    if len(arguments) != 1 or arguments[0] in _COMMANDS or arguments[0].startswith("-"):
        return False
    return Path(arguments[0]).exists() or not arguments[0].isalpha()  # else a mistyped command


def main() -> int:
    arguments = sys.argv[1:]
    if arguments and not _names_a_file(arguments):
        from engine import cli
        from explorer.render import render

        return cli.main(arguments, render=render)
    file = Path(arguments[0]) if arguments else None
    is_missing = file and not file.exists() and not arguments[0].lower().startswith("hf:")
    problem = f"{file}: there is no such file" if is_missing else preflight.problem()
    if problem:
        print(f"treelens: {problem}", file=sys.stderr)
        return 2
    from explorer.app.application import run

    return run(file)
