"""A task that gives only what the architecture page says that it must."""

import engine
import explorer
from engine.data.examples import Example
from engine.tasks import all_tasks
from engine.tasks.base import Question, Task
from engine.tasks.parts import Generator
from engine.trees.tree import Tree
from explorer.state.verdicts import answer


def chain(bits):
    return Tree((*bits, *[None] * (len(bits) - 1))).tokens


class Bits(Generator):
    test_sizes = (5,)

    def generate(self, low, high, rng, variables=None):
        while True:
            bits = rng.choices("01", k=rng.randint(low, high))
            yield Example((chain(bits),), str(bits.count("1") % 2), len(bits))


class Parity(Task):
    name = title = "parity"
    size_name, fields, samples = "bits", ("A",), ()
    words = ("0", "1")
    generator = Bits()

    def parse(self, text):
        return text.split()

    def ask(self, parsed):
        return Question((chain(parsed[0]),), None, len(parsed[0]))

    def read_rows(self, file, options):
        raise NotImplementedError


def test_it_needs_neither_labels_nor_trees(monkeypatch, qapp):
    monkeypatch.setitem(all_tasks(), "parity", Parity())
    model = engine.train("tree-rnn", task="parity", steps=2, examples=50, width=8)
    assert model.labels == ("0", "1")
    trace = model.trace("1 0 1")
    assert trace.sides[0].tree == "( 1 ( 0 1 ) )"
    assert trace.sides[0].spans.tolist() == [[0, 5]] * 5
    assert len(explorer.figure(trace, "stack").table()) == 1 + 5


def test_the_window_reads_a_question_as_the_task_does():
    task = Parity()
    question = answer(task, ["1 0 1", ""], {}, None, ()).question
    assert question == task.read("1 0 1") and len(question.trees) == 1
