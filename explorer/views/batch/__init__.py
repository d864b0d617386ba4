"""Batch: several trees run together, under one of the schedules."""

from typing import Literal

from engine.analysis.batching import trace_batch
from engine.inference.trace import Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Scene
from explorer.views.base import Options, SteppedView
from explorer.views.batch.scene import BatchPicture, BatchScene


class BatchOptions(Options, frozen=True):
    schedule: Literal["sequential", "stack", "level"] = "stack"
    more: tuple[str, ...] = ()  # inputs that run beside the trace's own


class BatchView(SteppedView):
    name = "batch"
    needs = frozenset({Capability.STACK})
    suited_to = "a tree model that gives one answer"
    options = BatchOptions
    shared_options = ("schedule", "more")
    shows_one_side = False

    def picture(self, trace: Trace, side: int, options: BatchOptions) -> BatchPicture:
        return BatchPicture(trace_batch(trace, options.more), options.schedule)

    def scene(self, picture: BatchPicture, options: BatchOptions, focus: Focus) -> Scene:
        highlight = None if focus.highlight is None else (focus.highlight_side, focus.highlight)
        return BatchScene(picture, focus.playhead, highlight)

    def first_playhead(self, picture: BatchPicture) -> float:
        """Start just after the cell's first call, when every panel has something in it."""
        return 1 + int(picture.is_reduce.argmax())

    def still(
        self, picture: BatchPicture, options: BatchOptions, playhead: float | None = None
    ) -> Scene:
        if playhead is None:
            playhead = self.first_playhead(picture)
        return super().still(picture, options, playhead)


VIEW = BatchView()
