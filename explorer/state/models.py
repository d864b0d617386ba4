"""The models that are loaded, and the order in which the tabs prefer them."""

from contextlib import suppress
from functools import cache

from engine.errors import InputError
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.loading import load_source
from engine.runs.folder import bundled_runs
from engine.runs.model_source import ModelSource
from engine.runs.task_presets import presets_for
from engine.tasks.base import Task

_MAX_USER_MODELS = 4  # loaded beside the bundled ones, for each task
_QUICK_TO_READ = 2_000_000  # bytes


class LoadedModels:
    def __init__(self, task: Task) -> None:
        self._task = task
        self.by_source: dict[ModelSource, Model] = {}  # of every task
        self.checkpoints: dict[ModelSource, int | None] = {}
        self.recent: list[ModelSource] = []  # that were preferred, the latest last
        self.listed: list[Model] = []  # of the task: the person's own, then the bundled ones
        self.by_preference: list[Model] = []  # the same, the most recent first

    def set_task(self, task: Task) -> None:
        """List this task's models, and load its bundled ones."""
        self._task = task
        for source in bundled_runs():
            if source not in self.by_source and source.config().task == task.name:
                self.by_source[source] = bundled_model(source)
        self._sort()

    def forget_choices(self) -> None:
        """A person's own models stay in `recent`, which decides when each is unloaded."""
        self.recent = [source for source in self.recent if not source.is_bundled]
        self._sort()

    def put_first(self, model: Model, checkpoint: int | None) -> list[ModelSource]:
        """Store and prefer it. Return the oldest own models, if there are now too many."""
        self.by_source[model.source] = model
        self.checkpoints[model.source] = checkpoint
        self.recent = [*(source for source in self.recent if source != model.source), model.source]
        self._sort()
        same_task = [source for source in self.recent if self.by_source[source].task is model.task]
        return [source for source in same_task if not source.is_bundled][:-_MAX_USER_MODELS]

    def drop(self, source: ModelSource) -> None:
        del self.by_source[source]
        self.checkpoints.pop(source, None)
        self.recent = [other for other in self.recent if other != source]
        self._sort()

    def _sort(self) -> None:
        """Work out both lists here, since every keystroke asks for them."""
        for_task = [model for model in self.by_source.values() if model.task is self._task]
        own = [model for model in for_task if not model.source.is_bundled]
        bundled = [model for model in for_task if model.source.is_bundled]
        presets = list(presets_for(self._task))
        self.listed = own + sorted(bundled, key=lambda model: presets.index(model.config.preset))
        recent = [self.by_source[source] for source in reversed(self.recent)]
        recent = [model for model in recent if model in for_task]
        self.by_preference = recent + [model for model in self.listed if model not in recent]


@cache
def bundled_model(source: ModelSource) -> Model:
    """Load it once in a process, so that its probe is not fitted for every page or window."""
    return load_source(source)


def example_of_own_data(model: Model) -> tuple[str, ...] | None:
    """Find an input in the model's own words, which the task's samples may not be."""
    data = None if model.task.generator else model.training_data
    with suppress(InputError, OSError):  # the data may have gone; then a sample must do
        if data and data.is_file() and data.stat().st_size <= _QUICK_TO_READ:
            return next(map(model.written, held_out_examples(model, None)[0]), None)
    return None
