"""A plan is made apart from the pass that follows it."""

import pickle

import pytest
import torch
from torch.utils.data import DataLoader

from engine.recursive import LSTMOp, RNNOp
from engine.trees.schedule import SCHEDULES
from tests.benchmarks.launches import count
from tests.engine.test_recursive import TREES, OwnOp, batch, by_recursion, calls_of, gradients, make
from tests.support import close


@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_pickled_plan_is_followed_without_planning_again(op, schedule, monkeypatch):
    model, ids = make(op, schedule=schedule), batch()
    plan = model.plan(ids)
    ids.zero_()  # a loader may use its buffer again
    monkeypatch.setattr("engine.recursive.make_plan", None)
    found, expected = model(pickle.loads(pickle.dumps(plan))), by_recursion(model, TREES)
    close(found, expected)
    for a, b in zip(gradients(model, found), gradients(model, expected), strict=True):
        close(a, b)
    assert (plan.ids == batch().numpy()).all()


@pytest.mark.parametrize("is_told", [True, False])
def test_a_plan_serves_leaves_and_nodes(is_told):
    model, ids = make(), batch()
    plan = model.plan(ids, leaves=is_told, return_nodes=is_told)
    options = {"leaves": torch.randn(*ids.shape, 4).double(), "return_nodes": True}
    for found, expected in zip(model(plan, **options), model(ids, **options), strict=True):
        close(found, expected)


def test_a_plan_from_eval_mode_shares_no_dropout_mask():
    model, ids = make(dropout=0.5), batch([(2, 3)] * 8)
    plan = model.eval().plan(ids)
    assert calls_of(model, plan) == [1]
    assert calls_of(model.train(), plan) == [8]


class Planner:
    def __init__(self, model):
        self.model = model

    def __call__(self, trees):
        return self.model.plan(batch(trees)), len(trees)


def test_a_loader_s_worker_makes_the_plans():
    model = make()
    ((plan, size),) = DataLoader(TREES, len(TREES), collate_fn=Planner(model), num_workers=1)
    assert size == len(TREES)
    close(model(plan), by_recursion(model, TREES))


def test_a_pinned_plan_sends_what_was_pinned(monkeypatch):
    pinned = []
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: pinned.append(x) or x)
    model = make()
    plan = model.plan(batch()).pin_memory()
    assert any(plan.routes.indexes.values is each for each in pinned)
    close(model(plan), by_recursion(model, TREES))
    assert count(model, plan)["transfers"] == 1


@pytest.mark.gpu
@pytest.mark.parametrize("op", [RNNOp, LSTMOp, OwnOp])
def test_a_pinned_plan_runs_on_cuda_without_waiting(op):
    model = make(op)
    expected = by_recursion(model, TREES)
    ((plan, _),) = DataLoader(TREES, len(TREES), collate_fn=Planner(model), pin_memory=True)
    assert plan.routes.indexes.values.is_pinned()
    model.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = model(plan)
        found.sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    close(found.cpu(), expected)
