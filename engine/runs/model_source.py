"""Where a model comes from: a run folder (`Run`) or the Hugging Face hub (`HubSource`)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.runs.folder import Run


@dataclass(frozen=True)
class ModelSource(ABC):
    """A place to load a model from. Equal sources give the same model, so one can be a dict's key.

    `engine.loading.load_source` loads one.
    The defaults describe a finished model that was trained elsewhere.
    """

    path: Path

    @abstractmethod
    def name_in(self, folder: Path) -> str:
        """Return the name by which a document saved in `folder` finds it again."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_bundled(self) -> bool:
        """Say whether it comes with Treelens."""
        return False

    @property
    def training_run(self) -> "Run | None":
        """Return the run folder that holds its curves and results, if Treelens trained it."""
        return None

    @property
    def must_be_carried(self) -> bool:
        """Say whether a lesson takes a copy of its weights along, in place of only naming it."""
        return False

    @property
    def lesson_obstacle(self) -> str:
        """Say why a lesson can neither carry nor name it. Usually nothing does: this is empty."""
        return ""

    def checkpoints(self) -> list[int]:
        """List the steps at which its weights were saved."""
        return []

    def is_running(self) -> bool:
        """Say whether it is being trained now, so that more checkpoints may come."""
        return False

    def needs_code(self) -> bool:
        """Say whether loading it takes Python files of a person's own."""
        return False

    def _path_from(self, folder: Path) -> str:
        """Spell a path inside `folder` as a relative one, so that the two can move together."""
        if self.path.is_relative_to(folder):
            return f"./{self.path.relative_to(folder).as_posix()}"
        return str(self.path)
