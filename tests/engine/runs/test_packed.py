"""A run that travels in a lesson."""

from engine.runs import events
from engine.runs.folder import Run
from engine.runs.packed import curves_of


def test_its_curves_keep_the_score_that_chose_its_checkpoint(tmp_path):
    run = Run(tmp_path)
    validation = events.Validation(0, loss=1.0, accuracy=0.5, parse_f1=1.0)
    for event in (events.Start(0, 0.5), validation, events.End(0, "finished")):
        events.append(run.events_file, event)
    _, carried, _ = curves_of(run)
    assert carried == validation and carried.score == 0.75
