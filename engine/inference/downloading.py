"""Downloading a Hugging Face model from a terminal or a notebook."""

import sys

from engine.runs.hub import HubRun, NeedsDownload


def _is_agreed(question: str) -> bool:
    """Only a terminal or a notebook has someone to ask."""
    is_notebook = "ipykernel" in sys.modules
    is_terminal = sys.stdin and sys.stdin.isatty()
    if not (is_notebook or is_terminal):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    except EOFError:
        return False


def download_with_bar(run: HubRun) -> None:
    """Ctrl-C cancels it."""
    from rich import progress  # late: it is slow to import
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.DownloadColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True)) as bar:
        job = bar.add_task(run.name, total=None)
        run.download(lambda done, total: bar.update(job, completed=done, total=total))


def download_if_agreed(run: HubRun, download: bool | None) -> None:
    """Nothing happens if it is here already. With `download=None`, the person is asked."""
    try:
        run.folder()
    except NeedsDownload:
        if download is None:
            download = _is_agreed(run.question) and _is_agreed(
                run.download_question(sum(run.missing_files().values()))
            )
        if not download:
            raise
        download_with_bar(run)
