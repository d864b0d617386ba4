"""A Hugging Face model's files: where they are, and fetching them when a person has agreed."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine import optional
from engine.cancellation import Progress
from engine.errors import InputError, quoted
from engine.paths import program
from engine.pretrained.model import no_pickles
from engine.runs.model_source import ModelSource

PREFIX = "hf:"
MODEL_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# Beside weights that are only numbers, these are all that is fetched. No code, and no pickle.
_SETTINGS = re.compile(
    r"(config|tokenizer_config|special_tokens_map|added_tokens)\.json|merges\.txt"
)
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(json|txt)|[\w.]+\.model")
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"  # it names the shards, if the weights are in several


class NeedsDownload(InputError):
    """The model is not on this computer, and nobody has agreed to fetch it."""


@dataclass(frozen=True)
class HubSource(ModelSource):
    """The files of a Hugging Face model.

    `path` is a local folder if it is absolute, and otherwise the model's name on the hub.
    """

    @classmethod
    def named(cls, name: str, beside: Path = Path()) -> "HubSource":
        """Find the model that `hf:NAME-OR-FOLDER` names. A folder wins over a name."""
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
    def address(self) -> str:
        """Return its folder, or its name on the hub."""
        return str(self.path) if self.is_local else self.path.as_posix()

    @property
    def question(self) -> str:
        """Return what to ask first: even learning the size tells the hub what is being opened."""
        return (
            f"{self.address} is not on this computer. Download it from Hugging Face? "
            "You will be told its size first."
        )

    def download_question(self, size: int) -> str:
        return f"{self.address} takes {max(1, round(size / 1e6)):,} MB. Download it now?"

    def name_in(self, folder: Path) -> str:
        return PREFIX + (self._path_from(folder) if self.is_local else self.address)

    @property
    def lesson_obstacle(self) -> str:
        if self.is_local:
            return f"{self.name} is a Hugging Face folder, which a lesson cannot carry"
        return ""

    def ensure_files(self, download: bool | None) -> Path:
        """Return the folder of its files, after any download. If `download` is None, ask first."""
        try:
            return self.folder()
        except NeedsDownload:
            if not (self._ask_to_download() if download is None else download):
                raise
        self.download_with_bar()
        return self.folder()

    def _ask_to_download(self) -> bool:
        return _is_agreed(self.question) and _is_agreed(
            self.download_question(sum(self.missing_files().values()))
        )

    def folder(self) -> Path:
        """Return the folder of its files, or raise `NeedsDownload`. It never uses the network."""
        optional.require("hub")
        if self.is_local:
            return self.path
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.address, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        raise NeedsDownload(
            f"{self.address} is not on this computer. To fetch it from Hugging Face, run "
            f"`{program()} download {self.address}`, or in Python give download=True"
        )

    def missing_files(self) -> dict[str, int]:
        """Ask the hub for the size of each file that is needed and not yet here."""
        optional.require("hub")
        if self.is_local:
            raise InputError(f"{self.address} is a folder, so there is nothing to download")
        import huggingface_hub as hub

        # The library's own cache stays as it is until the person has agreed.
        with self._explaining_failure(), tempfile.TemporaryDirectory() as scratch:
            options: dict[str, Any] = dict(cache_dir=scratch, tqdm_class=_bar())
            listed = hub.snapshot_download(self.address, dry_run=True, **options)
            files = {file.filename: file for file in listed}
            weights = [_WEIGHTS]
            if _WEIGHTS not in files and _INDEX in files:
                weights = _shards(Path(hub.hf_hub_download(self.address, _INDEX, **options)))
            if not all(name in files and name.endswith(".safetensors") for name in weights):
                raise no_pickles(self.address)
            vocabulary = [name for name in files if _VOCABULARY.fullmatch(name)]
            if not vocabulary:
                raise InputError(f"{self.address} has no tokeniser, so it cannot read text")
        # Settings go first, so that a download that was cut short never looks whole.
        settings = [name for name in files if _SETTINGS.fullmatch(name)]
        index = [] if _WEIGHTS in files else [_INDEX]
        sizes = {}
        for name in (*settings, *index, *vocabulary, *weights):
            cached = hub.try_to_load_from_cache(
                self.address, name, revision=files[name].commit_hash
            )
            if not isinstance(cached, str):
                sizes[name] = files[name].file_size or 0
        return sizes

    def download(self, progress: Progress | None = None) -> None:
        """Fetch what is missing, into the library's own cache."""
        sizes = self.missing_files()
        import huggingface_hub

        total = sum(sizes.values())
        done = told = 0

        def tell(of_this_file: int) -> None:
            nonlocal told  # a file may have two bars, and a retry winds its bar back
            told = max(told, done + min(of_this_file, size))
            if progress:
                progress(told, total)

        with self._explaining_failure():
            for name, size in sizes.items():
                huggingface_hub.hf_hub_download(self.address, name, tqdm_class=_bar(tell))
                tell(size)
                done += size

    def download_with_bar(self) -> None:
        """Download it while a progress bar is shown. Ctrl-C cancels."""
        from rich import progress  # late: it is slow to import
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.DownloadColumn(),
        )
        with progress.Progress(*columns, console=Console(stderr=True)) as bar:
            job = bar.add_task(self.name, total=None)
            self.download(lambda done, total: bar.update(job, completed=done, total=total))

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each version of the library has other kinds for the network
            raise InputError(f"could not download {self.address}: {_cause(error)}") from error


def _is_agreed(question: str) -> bool:
    """Ask the person. Outside a terminal or a notebook there is nobody, so the answer is no."""
    is_notebook = "ipykernel" in sys.modules
    is_terminal = sys.stdin and sys.stdin.isatty()
    if not (is_notebook or is_terminal):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _cause(error: BaseException) -> str:
    from huggingface_hub import constants, errors

    chain = [error]
    while cause := chain[-1].__cause__:
        chain.append(cause)
    reason = str(chain[-1]).strip().partition("\n")[0][:200] or type(chain[-1]).__name__
    for each in chain:
        status = getattr(getattr(each, "response", None), "status_code", None)
        if isinstance(each, errors.GatedRepoError):
            return "it is gated. Accept its terms on huggingface.co, and run `hf auth login`"
        if status in (401, 404):  # the hub answers 401 for a name that it does not know
            return "Hugging Face has no such model, or none that is open to you"
        if isinstance(each, errors.OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set"
        if any(kind.__name__ == "TransportError" for kind in type(each).__mro__):  # of httpx
            return f"Hugging Face cannot be reached; is there a network? ({reason})"
    # Xet passes on only the system's words.
    if "No space left" in reason or "not enough space" in reason:
        return f"the disk of {constants.HF_HUB_CACHE} is full. Free some, or set HF_HOME"
    return reason


def _shards(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def _is_whole(folder: Path) -> bool:
    """Say whether all the files are there. `AutoModel`, for one, fetches no tokeniser."""
    names = {file.name for file in folder.iterdir()}
    is_sharded = _WEIGHTS not in names and _INDEX in names
    weights = _shards(folder / _INDEX) if is_sharded else [_WEIGHTS]
    has_weights = all((folder / name).is_file() for name in weights)
    return has_weights and any(map(_VOCABULARY.fullmatch, names))


def _bar(tell: Callable[[int], None] | None = None) -> Any:
    """Make a bar class that draws nothing, since the library tells its progress only to a bar."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": True})

        def update(self, n: float = 1) -> None:
            self.n += n
            if tell:
                tell(int(self.n))

    return Bar


def is_hub_name(name: object) -> bool:
    return isinstance(name, str) and name.lower().startswith(PREFIX)


def holds_pretrained(folder: Path) -> bool:
    """Say whether the folder holds a Hugging Face model. Our config.json has no model_type."""
    config = folder / "config.json"
    return config.is_file() and b'"model_type":' in config.read_bytes()
