"""A Hugging Face model's files: where they are, and fetching them when a person has agreed."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine import optional
from engine.errors import InputError, quoted
from engine.runs.folder import Run

PREFIX = "hf:"
Progress = Callable[[int, int], None]  # so many bytes of so many
MODEL_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# Weights that are only numbers, and a tokeniser. No code, and no pickle.
_WANTED = re.compile(
    r"model(-\d+-of-\d+)?\.safetensors | model\.safetensors\.index\.json | config\.json"
    r"| (tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json"
    r"| (vocab|merges)\.txt | [\w.]+\.model",
    re.VERBOSE,
)


class NeedsDownload(InputError):
    """The model is not on this computer, and nobody has agreed to fetch it."""


def no_pickles(name: object) -> InputError:
    return InputError(
        f"{name} has no weights in safetensors files. Treelens loads no others, "
        "since a pickle can run code"
    )


@dataclass(frozen=True)
class HubRun(Run):
    """A Hugging Face model, in the place of a run.

    `path` is a local folder if it is absolute, and otherwise the model's name on the hub.
    """

    @classmethod
    def named(cls, name: str, beside: Path = Path()) -> "HubRun":
        """From `hf:NAME-OR-FOLDER`. A folder wins over a name."""
        name = name[len(PREFIX) :].strip().removeprefix("https://huggingface.co/")
        folder = beside / os.path.expanduser(name)  # noqa: PTH111  # Path's own can raise
        if name and os.path.isdir(folder):  # noqa: PTH112  # likewise
            return cls(folder.resolve())
        if not MODEL_NAME.fullmatch(name):
            raise InputError(
                f"{quoted(name, 200)} is neither a folder nor a model's name, "
                "such as hf:google-bert/bert-base-uncased"
            )
        return cls(Path(name))

    @property
    def is_local(self) -> bool:
        return self.path.is_absolute()

    @property
    def source(self) -> str:
        return str(self.path) if self.is_local else self.path.as_posix()

    @property
    def question(self) -> str:
        return f"{self.source} is not on this computer. Download it from Hugging Face?"

    def checkpoints(self) -> list[int]:
        return []

    def is_running(self) -> bool:
        return False

    def folder(self) -> Path:
        """Where its files are, or else `NeedsDownload`. It never touches the network."""
        optional.require("hub")
        if self.is_local:
            return self.path
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.source, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        raise NeedsDownload(
            f"{self.source} is not on this computer. To fetch it from Hugging Face, run "
            f"`treelens download {self.source}`, or in Python give download=True"
        )

    def download(self, progress: Progress | None = None) -> None:
        """Into the library's own cache. Files that are there already are not fetched again."""
        optional.require("hub")
        if self.is_local:
            raise InputError(f"{self.source} is a folder, so there is nothing to download")
        import huggingface_hub
        from huggingface_hub import errors

        try:
            files = huggingface_hub.snapshot_download(self.source, dry_run=True, tqdm_class=_bar())
            sizes = {f.filename: f.file_size or 0 for f in files if _WANTED.fullmatch(f.filename)}
            if not any(name.endswith(".safetensors") for name in sizes):
                raise no_pickles(self.source)
            done = 0
            total = sum(sizes.values())
            for name in sorted(sizes, key=_weights_last):
                bar = _bar(progress, done, total)
                huggingface_hub.hf_hub_download(self.source, name, tqdm_class=bar)
                done += sizes[name]
        except InputError:
            raise
        except errors.HFValidationError as error:
            raise InputError(f"{quoted(self.source, 200)} is not a model's name") from error
        except Exception as error:  # each version of the library has other kinds for the network
            raise InputError(self._explain_failure(error)) from error

    def _explain_failure(self, error: BaseException) -> str:
        chain = [error]
        while cause := chain[-1].__cause__:
            chain.append(cause)
        for each in chain:
            response = getattr(each, "response", None)
            if getattr(response, "status_code", None) in (401, 403, 404):
                return f"Hugging Face has no model {self.source}, or none that is open to you"
        first_cause = chain[-1]
        reason = str(first_cause).partition("\n")[0][:200] or type(first_cause).__name__
        return f"could not download {self.source}; is there a network? ({reason})"


def _weights_last(name: str) -> tuple[bool, str]:
    return name.endswith(".safetensors"), name


def _is_whole(folder: Path) -> bool:
    """Has the download finished? Its last file is model.safetensors, or part N of N."""
    last = re.compile(r"model(-0*(\d+)-of-0*\2)?\.safetensors")
    return any(last.fullmatch(file.name) for file in folder.iterdir())


def _bar(progress: Progress | None = None, done: int = 0, total: int = 0) -> Any:
    """The library tells its progress only to a bar, so it gets one that draws nothing."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": True})

        def update(self, n: float = 1) -> None:
            self.n += n
            if progress:
                progress(done + int(self.n), total)

    return Bar


def is_hub_name(name: object) -> bool:
    return isinstance(name, str) and name.lower().startswith(PREFIX)


def holds_pretrained(folder: Path) -> bool:
    """Our own runs have a config.json too, but it names no type of model."""
    config = folder / "config.json"
    return config.is_file() and b'"model_type":' in config.read_bytes()
