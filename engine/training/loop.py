"""Training a run folder from wherever it stands, to its end or to a stop."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine.errors import InputError, explain
from engine.inference.evaluation import answer_all, evaluate
from engine.inference.model import load_run
from engine.inference.trained import Trained
from engine.runs import events, storage
from engine.runs.devices import choose_backend
from engine.runs.folder import Run
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data, tune_process
from engine.training.state import Diverged, TrainState
from engine.training.stopping import Stopped, StopRequest

CHECKPOINTS = 20
_STEP_EVENTS = 1000
_SECONDS_BETWEEN_SAVES = 20
_SECONDS_BETWEEN_EVENTS = 2


@dataclass
class Progress:
    """Saved with the state."""

    step: int = 0
    seconds: float = 0.0
    validated: int = -1
    best_accuracy: float = -1.0
    best_loss: float = 1e30


class Trainer:
    def __init__(
        self,
        run: Run,
        group: ProcessGroup,
        cell: Path | None,
        listener: Callable[[events.Event], None],
    ) -> None:
        self.run, self.group, self.cell, self.listener = run, group, cell, listener
        self.stop, self.progress = StopRequest(), Progress()
        self._warned = False

    def train(self, queued: bool = False) -> str:
        """Returns "finished", "stopped" or "failed". If `queued`, an earlier stop still counts."""
        with contextlib.ExitStack() as held:
            if self.group.is_main_process:
                held.enter_context(self.run.locked())
                held.callback(self.run.stop_file.unlink, missing_ok=True)
                self._record("claim")  # from here on, dying shows as an interruption
                self.run.queued_file.unlink(missing_ok=True)
                if not queued:
                    self.run.stop_file.unlink(missing_ok=True)
            self.config = self.group.broadcast(
                self.run.config() if self.group.is_main_process else None
            )
            held.enter_context(self.stop.listening(self.run.stop_file))
            return self._train_and_record()

    def _train_and_record(self) -> str:
        state, message = "finished", ""
        try:
            self._prepare()
            self._run_steps()
            self._test()
        except Stopped:
            state = "stopped"
        except Diverged as error:
            state, message = "failed", f"{error}. The last good checkpoint is kept; try a lower lr."
        except Exception as error:
            with contextlib.suppress(OSError):  # a full disk cannot take the news either
                self._record("end", step=self.progress.step, state="failed", message=explain(error))
            raise
        self._record("end", step=self.progress.step, state=state, message=message)
        return state

    def _record(self, kind: str, **facts: Any) -> None:
        if self.group.is_main_process:
            self.listener(events.append(self.run.events_file, kind, **facts))

    def _prepare(self) -> None:
        group, config = self.group, self.config
        backend, device = choose_backend(config.backend, config.device, group.world_size)
        tune_process(config.settings.threads)
        # A group may only stop together, between steps.
        with self.stop.interrupting() if group.world_size == 1 else contextlib.nullcontext():
            self.config, train, self.validation, notes = prepare_data(config)
        self.train_state = TrainState(
            self.config, train, backend, group.device(device), group, self.cell
        )
        saved = None
        if group.is_main_process and self.run.state_file.exists():
            saved = storage.read_tensors(self.run.state_file)
        elif group.is_main_process:
            self.config.save(self.run.config_file)
        if saved := group.broadcast(saved):
            with storage.damage_in(self.run.state_file):
                self.train_state.load_state_dict(saved[0])
                self.progress = msgspec.convert(saved[1], Progress)
        labels = self.validation.labels
        majority = float(np.bincount(labels + 1).max() / len(labels))
        facts = {"examples": len(train), "majority": majority, "backend": backend, "device": device}
        self._record("start", step=self.progress.step, **facts)
        for note in notes:
            self._record("note", text=note)

    def _run_steps(self) -> None:
        progress, steps = self.progress, self.config.settings.steps
        due = {round(steps * (i / CHECKPOINTS) ** 1.5) for i in range(CHECKPOINTS + 1)}
        losses: list[float] = []
        saved = last_event = time.monotonic()
        began = last_event - progress.seconds
        while True:
            if (
                self.group.is_main_process
                and progress.step in due
                and progress.validated < progress.step
            ):
                with contextlib.suppress(Stopped):
                    self._validate()
                    saved = -math.inf
            stopping, now = self.group.any(self.stop.requested), time.monotonic()
            progress.seconds = now - began
            if self.group.is_main_process and (stopping or now - saved > _SECONDS_BETWEEN_SAVES):
                facts = dataclasses.asdict(progress)
                storage.write_tensors(self.run.state_file, self.train_state.state_dict(), **facts)
                saved = now
            if stopping:
                raise Stopped
            if progress.step >= steps:
                return
            losses.append(self.train_state.train_step(progress.step))
            progress.step += 1
            enough = (
                len(losses) * _STEP_EVENTS >= steps or now - last_event > _SECONDS_BETWEEN_EVENTS
            )
            if enough or progress.step == steps:
                loss, seconds = (
                    round(sum(losses) / len(losses), 6),
                    round(time.monotonic() - began, 2),
                )
                self._record("step", step=progress.step, loss=loss, seconds=seconds)
                losses, last_event = [], now

    def _validate(self) -> None:
        progress, network = self.progress, self.train_state.network
        objective = self.train_state.objective
        try:
            with self.stop.interrupting(), np.errstate(all="ignore"):
                model = Trained(self.run, self.config, network, progress.step)
                answers = answer_all(model, self.validation, (), objective.validation_batches)
        finally:
            network.train()
        weights = network.state_dict()
        if not math.isfinite(answers.loss + sum(float(w.sum()) for w in weights.values())):
            raise Diverged(f"the loss stopped being finite at step {progress.step}")
        file = self.run.checkpoint_file(progress.step)
        file.parent.mkdir(exist_ok=True)
        storage.write_tensors(file, weights, step=progress.step)
        best = objective.merit(progress.best_accuracy, progress.best_loss)
        if objective.merit(answers.accuracy, answers.loss) > best:
            storage.write_tensors(self.run.model_file, weights, step=progress.step)
            progress.best_accuracy, progress.best_loss = answers.accuracy, answers.loss
        progress.validated = progress.step
        self._record("validation", step=progress.step, loss=answers.loss, accuracy=answers.accuracy)
        self._warn_of_collapse(answers.predictions, answers.truths)

    def _warn_of_collapse(self, predictions: np.ndarray, truths: np.ndarray) -> None:
        counts = np.bincount(predictions)
        collapsed = counts.max() > 0.98 * len(predictions) > (truths == counts.argmax()).sum()
        if collapsed and not self._warned and 4 * self.progress.step >= self.config.settings.steps:
            label, self._warned = self.config.labels[counts.argmax()], True
            self._record(
                "note",
                text=f"Warning: at step {self.progress.step}, predictions have collapsed to the "
                f"majority class {label!r}. Try more steps or another learning rate.",
            )

    def _test(self) -> None:
        if not self.group.is_main_process:
            return
        try:
            with self.stop.interrupting():
                data = Path(self.config.data) if self.config.data else None
                results = evaluate(load_run(self.run, self.cell), data)
        except InputError as error:
            self._record("note", text=f"The model is trained, but could not be tested: {error}")
        else:
            results.save(self.run.results_file)
