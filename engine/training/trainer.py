"""`Trainer` takes a run folder from wherever it stands, to its end or to a stop."""

import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from engine.data.snapshot import Snapshot
from engine.errors import DamagedFile, FileInUse, InputError, explain, is_out_of_memory, option
from engine.inference.evaluation import answer_all, evaluate_for_report
from engine.inference.model import Model
from engine.inference.parses import with_found_trees
from engine.loading import changed_files, load_weights
from engine.models.presets import PRESETS
from engine.models.settings import Settings
from engine.nn.module import is_finite
from engine.runs import events, launcher, storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.events import Claim, End, Ending, Event, Note, Start, Step, Validation
from engine.runs.folder import Run
from engine.runs.request import command_to_repeat
from engine.runs.seen import save_seen
from engine.training import resume
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.process import Stopped, StopRequest, limit_threads
from engine.training.state import Diverged, TrainState

CHECKPOINTS = 20  # in each start, at fixed steps
FALLS = 12  # and one more whenever the loss has fallen by another 1/FALLS of its first value
_SMOOTHING = 0.3  # the weight of the newest loss in the running one
_STEP_EVENTS = 1000  # in a run, unless its steps are slow
_SECONDS_BETWEEN_SAVES = 20
_SECONDS_BETWEEN_EVENTS = 2
_LONGEST_MESSAGE = 1000  # so that the last event lies within what `events.latest` reads
_WORST_LOSS = 1e30  # JSON has no infinity


@dataclass
class Progress:
    """Records how far a run has come. It is saved with the state."""

    step: events.StepNumber = 0
    seconds: events.Finite = 0.0
    validated: int = -1  # the step of the last validation
    best_accuracy: float = -1.0  # a `Validation.score`, under the name that it is stored by
    best_loss: float = _WORST_LOSS
    running_loss: float | None = None  # of training; None until a start's first step
    fall: float = 0.0  # by which it must drop to earn a checkpoint
    lowest_loss: float = 0.0  # the running loss at the last checkpoint that it earned
    fell_at: int = -1  # the step of that checkpoint

    def advance(self, loss: float, begins_start: bool) -> None:
        """Count a step, and note whether the model has changed enough for a checkpoint."""
        self.step += 1
        if begins_start or self.running_loss is None:
            self.running_loss = self.lowest_loss = loss
            self.fall = abs(loss) / FALLS
        self.running_loss += _SMOOTHING * (loss - self.running_loss)
        if self.running_loss < self.lowest_loss - self.fall:
            self.lowest_loss = self.running_loss
            self.fell_at = self.step


def _checkpoint_steps(settings: Settings) -> set[int]:
    """Choose steps that lie closer together early in each start, where a model changes fastest."""
    steps = settings.steps
    in_start = {round(steps * (i / CHECKPOINTS) ** 1.5) for i in range(CHECKPOINTS + 1)}
    return {start * steps + step for start in range(settings.starts) for step in in_start}


class Trainer:
    """Goes through the steps of `engine.fit`. It records, validates, saves and stops them."""

    config: Config

    def __init__(
        self,
        run: Run,
        group: ProcessGroup,
        code: Files,
        listener: Callable[[Event], None],
        snapshot: Snapshot | None = None,
    ) -> None:
        self.run = run
        self.snapshot = snapshot or Snapshot()
        self.group = group
        self.code = code
        self.listener = listener
        self.stop = StopRequest()
        self.progress = Progress()
        self._history = events.History(run.events_file)  # of earlier trainers
        self._held = ExitStack()  # the lock, signal handlers and thread limits
        self._unsaved_best: int | None = None  # a step that is better than model.safetensors
        self._warned_of_collapse = False

    def train(self, queued: bool = False) -> Ending:
        """Train until the end or a stop. A stop asked for while it was `queued` still counts."""
        group = self.group
        with self._held:
            self.config, is_finished = group.from_main_process(lambda: self._claim(queued))
            self._held.enter_context(self.stop.listening(self.run.stop_file))
            if not is_finished:
                return self._train_and_record()
            if group.is_main_process:
                self._mend_finished_run()
            return "finished"

    def _claim(self, queued: bool) -> tuple[Config, bool]:
        """Lock the folder. Return its config, and whether the run has finished already."""
        run = self.run
        self._held.enter_context(run.locked())
        self._held.callback(storage.remove, run.stop_file)
        config = run.config()
        self._history.refresh()
        steps, last = config.settings.steps, config.settings.max_steps
        is_finished = self._history.finished_at in range(steps, last + 1, steps)
        if not is_finished:
            self._record(Claim())
        if queued:
            with suppress(FileNotFoundError):  # only a sweep has a copy
                self.snapshot = Snapshot.from_bytes(launcher.data_copy(config).read_bytes())
        run.leave_queue()
        if not queued:
            storage.remove(run.stop_file)
        return config, is_finished

    def _record(self, event: Event) -> None:
        if self.group.is_main_process:
            events.append(self.run.events_file, event)
            self.listener(event)

    def _mend_finished_run(self) -> None:
        """Replace lost weights or results. Whatever goes wrong here, the run stays finished."""
        end = End(self._history.finished_at or 0, "finished")
        if events.latest(self.run.events_file)[-1:] != [end]:
            self._record(end)
        self.listener(Note("This run has finished, so there is nothing left to train."))
        self._restore_lost_weights(self.listener)
        self.config = self.config.with_code(self.code)
        with suppress(Stopped):
            missing = resume.missing_file(self.config, needs_vectors=False)
            if self.config.data and not missing:
                with self.stop.interrupting():  # this raises if the data has changed since
                    prepare_data(self.config, self.snapshot, needs_vectors=False)
            try:
                self.run.results(self.config)
            except (DamagedFile, FileNotFoundError):
                if missing:
                    self.listener(Note(missing))
                self._test(self.listener)
        if self.run.results_file.exists():
            self.run.results(self.config)  # raises if they are damaged still

    def _train_and_record(self) -> Ending:
        ending: Ending = "finished"
        message = ""
        try:
            self._prepare()
            self._run_steps()
            self._warn_of_poor_fit()
            if self.group.is_main_process:
                self._test(self._record)
        except Stopped:
            ending = "stopped"
        except Diverged as error:
            ending = "failed"
            message = f"{error}. The last good checkpoint is kept; try a lower lr."
        except Exception as error:
            if not is_out_of_memory(error):
                self._record_failure(explain(error))
                raise
            # The step may be half done, so the last save is the one to keep.
            advice = (
                f"{explain(error)}. Free some and go on with {option('resume', self.run.path)}, "
                "or start again with a smaller batch_size or model."
            )
            self._record_failure(advice)
            raise MemoryError(advice) from error
        self._record(End(self.progress.step, ending, message))
        return ending

    def _record_failure(self, message: str) -> None:
        with suppress(OSError):  # on a full disk, the event cannot be written either
            self._record(End(self.progress.step, "failed", message[:_LONGEST_MESSAGE]))

    def _prepare(self) -> None:
        group = self.group
        saved, self.progress = group.from_main_process(self._read_state)

        with group.failing_together():
            config = self._with_code()
            if missing := resume.missing_file(config):
                raise InputError(missing)
            backend, device = self._choose_backend(config)
            device = group.local_device(device)
            self._held.enter_context(limit_threads(config.settings.threads))
            # A group may only stop together, between steps.
            with self.stop.interrupting() if group.world_size == 1 else nullcontext():
                self.data = data = prepare_data(config, self.snapshot)
            self.config = data.config
            self.train_state = TrainState(
                self.config, data.train, backend, device, group, data.vectors, data.extra_pairs
            )
            if saved is None and (faults := self.train_state.network.encoder.faults):
                raise InputError(faults[0])
            if saved is not None:
                with storage.damage_in(self.run.state_file):
                    self.train_state.load_state_dict(saved)
            elif group.is_main_process:
                self.config.save(self.run.config_file)  # with its vocabulary
            if data.seen and group.is_main_process:
                save_seen(self.run.seen_file, data.seen)
        group.connect(device)

        labels = data.validation.labels
        counts = np.bincount(labels + 1)  # a label that training never saw is -1
        majority = float(counts.max() / len(labels))
        step = self.progress.step
        self._record(Start(step, majority, len(data.train), backend, device, data.summary))
        for note in (*data.notes, *self.train_state.network.encoder.faults):
            self._record(Note(note))

    def _choose_backend(self, config: Config) -> tuple[str, str]:
        try:
            return config.choose_backend(self.group.world_size)
        except InputError as error:
            advice = f"{option('resume')} takes another {option('device')} or {option('backend')}"
            raise type(error)(f"{error}. {advice}") from None

    def _with_code(self) -> Config:
        config = self.config.with_code(self.code)
        for note in changed_files(self.config, config):
            self._record(Note(note))
        return config

    def _read_state(self) -> tuple[dict[str, np.ndarray] | None, Progress]:
        """Read the saved weights and optimiser, if there are any, and how far they had come."""
        file = self.run.state_file
        if not file.exists():
            if resume.is_only_copy(self.run):
                raise InputError(
                    f"{file} is missing, and starting again would replace the only copy of the "
                    f"trained weights; to do so, first move {self.run.model_file.name} away"
                )
            if any(step > 0 for step in self.run.checkpoints()):
                self._record(Note(f"{file.name} is missing, so training starts again at step 0."))
            return None, self.progress
        advice = "Put back a copy, or delete it so that the run starts again at step 0"
        with storage.mended_by(advice), storage.damage_in(file):
            tensors, facts = storage.read_tensors(file)
            self.progress = msgspec.convert(facts, Progress)
        if self.progress.validated >= 0:  # before that there are no best weights
            self._restore_lost_weights(self._record)
        return tensors, self.progress

    def _restore_lost_weights(self, listener: Callable[[Event], None]) -> None:
        file = self.run.model_file
        if resume.is_whole(file):
            return
        best = resume.restore_best(self.run, self.config, self._history)
        if best is None:
            raise InputError(
                f"{file} is missing or damaged, and no checkpoint is left to replace it; "
                f"to train the run again: {command_to_repeat(self.config)}"
            )
        self.progress.best_accuracy = best.score
        self.progress.best_loss = min(best.loss, _WORST_LOSS)
        text = f"{file.name} was missing or damaged; the weights of step {best.step} are back."
        listener(Note(text))

    def _run_steps(self) -> None:
        progress = self.progress
        steps = self.config.settings.steps
        self._checkpoint_steps = _checkpoint_steps(self.config.settings)
        self._last_save = last_event = time.monotonic()
        self._began = time.monotonic() - progress.seconds
        losses: list[float] = []  # since the last step event
        self._between_steps()
        each_loss = self.train_state.train(progress.step)
        while not self._is_done():
            start, step_in_start = divmod(progress.step, steps)
            if start and not step_in_start:
                self._record(Note(f"Validation is not good enough, so start {start + 1} begins."))
            losses.append(next(each_loss))
            progress.advance(losses[-1], begins_start=not step_in_start)
            now = time.monotonic()
            has_enough = len(losses) >= steps / _STEP_EVENTS or progress.step % steps == 0
            if has_enough or now - last_event > _SECONDS_BETWEEN_EVENTS:
                mean = round(sum(losses) / len(losses), 6)
                self._record(Step(progress.step, mean, round(now - self._began, 2)))
                losses = []
                last_event = now
            self._between_steps()

    def _is_done(self) -> bool:
        """Say whether a start has just ended, and no other is to follow it."""
        settings, step = self.config.settings, self.progress.step
        if step == 0 or step % settings.steps:
            return False
        is_good_enough = self.progress.best_accuracy >= settings.good_enough
        return step >= settings.max_steps or self.group.any(is_good_enough)

    def _between_steps(self) -> None:
        """Validate, save and stop, each if it is due."""
        group = self.group
        progress = self.progress
        at_checkpoint = progress.step in self._checkpoint_steps or progress.step == progress.fell_at
        if at_checkpoint:
            with group.failing_together(), suppress(Stopped):
                if group.is_main_process and progress.validated < progress.step:
                    self._validate()

        stopping = group.any(self.stop.requested)
        is_last_chance = stopping or self._is_done()
        now = time.monotonic()
        progress.seconds = now - self._began
        if is_last_chance or at_checkpoint or now - self._last_save > _SECONDS_BETWEEN_SAVES:
            self._save(may_wait=not is_last_chance)
            self._last_save = now
        if stopping:
            raise Stopped

    def _save(self, may_wait: bool) -> None:
        """Save the best weights before the state, so that it never records a best that is lost.

        If a file is in use and the save `may_wait`, it is left for the next one.
        """
        if not self.group.is_main_process:
            return
        try:
            if self._unsaved_best is not None:
                resume.keep_as_best(self.run, self._unsaved_best)
                self._unsaved_best = None
            facts = dataclasses.asdict(self.progress)
            storage.write_tensors(self.run.state_file, self.train_state.state_dict(), **facts)
        except FileInUse as error:
            if not may_wait:
                raise
            self._record(Note(f"{explain(error)}. It is left for the next save."))

    def _validate(self) -> None:
        progress = self.progress
        network = self.train_state.network
        objective = self.train_state.objective
        try:
            with self.stop.interrupting(), np.errstate(all="ignore"):
                model = Model(self.run, self.config, network, progress.step)
                validation = self.data.validation
                parse_f1 = None
                if network.parser:
                    parsed, parse_f1 = with_found_trees(model, self.data.validation_examples)
                    validation = self.config.dataset(parsed)
                answers = answer_all(model, validation, max_batches=objective.validation_batches)
        finally:
            network.train()
        weights = network.state_dict()
        if not (math.isfinite(answers.loss) and is_finite(network)):
            raise Diverged(f"the loss stopped being finite at step {progress.step}")

        file = self.run.checkpoint_file(progress.step)
        file.parent.mkdir(exist_ok=True)
        storage.write_tensors(file, weights, step=progress.step)
        best = objective.rank(progress.best_accuracy, progress.best_loss)
        fit = answers.pearson, answers.squared_error
        event = Validation(progress.step, answers.loss, answers.accuracy, parse_f1, *fit)
        if objective.rank(event.score, answers.loss) > best:
            self._unsaved_best = progress.step
            progress.best_accuracy = event.score
            progress.best_loss = answers.loss
        progress.validated = progress.step
        self._record(event)
        self._warn_of_collapse(objective.collapsed_class(answers))

    def _warn_of_collapse(self, favourite: int | None) -> None:
        step, settings = self.progress.step, self.config.settings
        is_early = settings.end_of_start(step) - step > settings.steps * 3 / 4  # in its start
        if favourite is not None and not (is_early or self._warned_of_collapse):
            self._warned_of_collapse = True
            warning = (
                f"Warning: at step {step}, predictions have collapsed to the majority class "
                f"{self.config.labels[favourite]!r}. Try more steps or another learning rate."
            )
            self._record(Note(warning))

    def _warn_of_poor_fit(self) -> None:
        best = self.progress.best_accuracy
        advice = PRESETS[self.config.preset].poor_fit
        if advice and best < self.config.settings.good_enough:
            self._record(
                Note(f"Warning: the best start reached {best:.1%} in validation. {advice}")
            )

    def _test(self, listener: Callable[[Event], None]) -> None:
        data = Path(self.config.data) if self.config.data else None
        with self.stop.interrupting():
            model = load_weights(self.run, self.config)  # if they do not load, that is a failure
            try:
                results = evaluate_for_report(model, data, snapshot=self.snapshot)
            except (InputError, OSError) as error:
                listener(Note(f"The model is trained, but could not be tested: {explain(error)}"))
                return
        results.save(self.run.results_file)
