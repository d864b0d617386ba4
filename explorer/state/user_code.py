"""The Python files that the person has named since the window opened. No others are executed."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.inference.model import Model
from engine.runs.code import Code, Origin
from engine.runs.config import Config
from engine.runs.folder import Run
from engine.runs.model_source import ModelSource
from engine.tasks import all_tasks
from engine.tasks.base import Task
from explorer.state.jobs import Job


class UserCode(QObject):
    offered = Signal(object)  # a Code, for new runs to use

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tasks: dict[str, Task] = dict(all_tasks())  # built in, and then the person's own
        self._paths: dict[str, Path] = {}  # by digest
        self._of_run: dict[ModelSource, dict[str, Path]] = {}  # by part
        self._executing = Job(self)

    def open(
        self, files: Sequence[Path], then: Callable[[Code], None], failed: Callable[[str], None]
    ) -> None:
        """Execute the files off the event loop, and remember what they define."""

        def opened(code: Code) -> None:
            self._paths |= code.paths
            if code.task:
                self.tasks[code.task.name] = code.task
            then(code)

        self._executing.start(lambda: Code.open(files), opened, failed)

    def name(self, run: ModelSource, part: str, file: Path) -> None:
        """Record that this file defines that part of the run: its cell, encoder or task."""
        self._of_run.setdefault(run, {})[part] = file

    def adopt(self, model: Model) -> None:
        """Record the files of a model that was loaded from Python, where they were named."""
        files = {file.name: file for file in model.code}
        for origin in model.config.code:
            self.name(model.source, origin.part, files[origin.file])

    def forget(self, run: ModelSource) -> None:
        self._of_run.pop(run, None)

    def lacking(self, run: Run, config: Config) -> Origin | None:
        """The first part of the run whose file has to be asked for, if any.

        A file that was opened earlier and has the same text is taken without asking.
        """
        for origin in config.code:
            if origin.part in self._of_run.get(run, {}):
                continue
            if origin.digest not in self._paths:
                return origin
            self.name(run, origin.part, self._paths[origin.digest])
        return None

    def files_of(self, run: ModelSource) -> list[Path]:
        return list(dict.fromkeys(self._of_run.get(run, {}).values()))
