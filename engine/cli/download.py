"""`treelens download`."""

from typing import Annotated

import typer

from engine.pretrained.hub import PREFIX, HubSource, is_hub_name


def download(
    name: Annotated[str, typer.Argument(help="As in google-bert/bert-base-uncased.")],
    lines: Annotated[bool, typer.Option("--lines", hidden=True)] = False,
    size: Annotated[bool, typer.Option("--size", hidden=True)] = False,
) -> None:
    """Fetch a Hugging Face model, to be named as hf:NAME. Ctrl-C cancels."""
    source = HubSource.named(name if is_hub_name(name) else PREFIX + name)
    if size:  # this and `lines` are for the window
        print(0, sum(source.missing_files().values()))
    elif lines:
        source.download(lambda done, total: print(done, total, flush=True))
    else:
        source.download_with_bar()
        print(f"Name it as {PREFIX}{source.address}")
