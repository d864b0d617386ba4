"""What went into a run, and how it did on validation data, as its folder records."""

from engine import nn
from engine.runs import storage
from engine.runs.config import Config
from engine.runs.events import History
from engine.runs.folder import Run
from engine.runs.request import unused_settings
from engine.runs.results import Training

_LARGEST = 1e31  # that results hold. NaN, for a figure that was not measured, is left out too


def training_of(run: Run, config: Config, parameters: int | None = None) -> Training:
    """Read it from the weights and the events. `parameters` spares building the model."""
    tensors, facts = storage.read_tensors(run.model_file)
    if parameters is None:
        parameters = sum(array.size for array in tensors.values())
        if not config.code:  # then it can be built, to leave out what serves only in training
            with storage.damage_in(run.model_file), nn.seeded(0, max_weights=parameters):
                parameters = config.build().weight_count()
    history = History(run.events_file)
    history.refresh()
    settings, best_step = config.settings, facts.get("step", 0)
    steps = settings.end_of_start(max([best_step, *history.figures]))
    batch_size = min(settings.batch_size, history.examples or settings.batch_size)
    if not unused_settings(config, ["extra_pairs"]):  # each is one more label to learn from
        batch_size += settings.extra_pairs
    figures = dict(history.figures.get(best_step, {}))
    for step, loss, _ in history.validations:
        if step == best_step:  # a sweep's settings are ranked as a run's checkpoints are
            figures |= {"score": history.scores[step], "loss": loss}
    validation = {key: value for key, value in figures.items() if abs(value) <= _LARGEST}
    return Training(parameters, steps * batch_size, validation)
