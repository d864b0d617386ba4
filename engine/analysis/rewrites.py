"""The smallest rewrite that mends a mistake: another way to write one part, of the same meaning."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine import cancellation
from engine.data.examples import TypedTokens
from engine.inference.trace import Trace
from engine.inference.verdict import Verdict, ask_all
from engine.tasks.base import Question
from engine.trees.tree import Tree

Equivalents = Callable[[Tree], Iterable[tuple[int, Tree]]]
_MAX_TOKENS = 60_000  # in all the rewrites that one search tries
_BATCH_SIZE = 8


@dataclass(frozen=True)
class Rewrite:
    side: int
    node: int  # the part that is rewritten, in the typed parse
    was: str
    becomes: str
    question: Question  # the whole input, rewritten
    verdict: Verdict  # on that


class Search(NamedTuple):
    found: Rewrite | None
    tried: int
    is_complete: bool  # no candidate was left out for the input's length


@dataclass(frozen=True)
class Diagnosis:
    sentence: str
    rewrite: Rewrite | None = None  # to something shorter
    reordering: Rewrite | None = None  # only looked for if there is no such rewrite

    @property
    def mend(self) -> Rewrite | None:
        return self.rewrite or self.reordering


class _Candidate(NamedTuple):
    side: int
    node: int
    was: Tree
    becomes: Tree


def search(trace: Trace, equivalents: Equivalents) -> Search:
    """Try rewrites, the smallest part first and, for one part, the least shortening first."""
    model, question = trace.model, trace.question
    candidates = [
        _Candidate(side, node, tree.subtree(node), becomes)
        for side, tree in enumerate(question.trees)
        for node, becomes in equivalents(tree)
    ]
    candidates.sort(key=lambda candidate: (len(candidate.was), -len(candidate.becomes)))
    affordable = candidates[: _MAX_TOKENS // sum(map(len, question.sides))]

    def rewritten(candidate: _Candidate) -> Question:
        cancellation.check()
        if model.config.reads_as_written and isinstance(question.sides[0], TypedTokens):
            # To write the whole anew would also drop brackets elsewhere, which this model reads.
            (text,) = question.texts
            start, stop = question.trees[0].spans[candidate.node]
            text = f"{text[:start]} {write(candidate.becomes.tokens)} {text[stop:]}"
            return model.reader.read(" ".join(text.split()).replace("( ", "(").replace(" )", ")"))
        tree = question.trees[candidate.side].replace(candidate.node, candidate.becomes.words)
        return model.reader.with_side(question, candidate.side, tree)

    def write(tokens: Sequence[str]) -> str:
        return question.in_typed_names(model.task.notation.write(tokens))

    for start in range(0, len(affordable), _BATCH_SIZE):
        some = affordable[start : start + _BATCH_SIZE]
        questions = [rewritten(candidate) for candidate in some]
        verdicts = ask_all(model, questions, trace.edits)
        for candidate, asked, verdict in zip(some, questions, verdicts, strict=True):
            if verdict.prediction == question.truth:
                was = write(candidate.was.tokens)
                becomes = write(candidate.becomes.tokens)
                found = Rewrite(candidate.side, candidate.node, was, becomes, asked, verdict)
                return Search(found, tried=start + len(some), is_complete=True)
    return Search(None, tried=len(affordable), is_complete=len(affordable) == len(candidates))


def _clause(trace: Trace, rewrite: Rewrite) -> str:
    """Put the rewrite in words, naming the side only if the other has the same part."""
    trees = trace.question.trees
    was = trees[rewrite.side].subtree(rewrite.node)
    others = [tree for side, tree in enumerate(trees) if side != rewrite.side]
    is_in_both = any(tree.subtree(node) == was for tree in others for node in tree.inner)
    where = f" in {trace.model.task.fields[rewrite.side]}" if is_in_both else ""
    return f"right if “{rewrite.was}”{where} is written “{rewrite.becomes}”."


def diagnose(trace: Trace) -> Diagnosis:
    verdict = trace.verdict
    meaning = trace.model.task.meaning
    if verdict.truth is None:
        return Diagnosis("The truth is not known, so there is no mistake to mend.")
    if verdict.prediction == verdict.truth:
        return Diagnosis("It is right, so there is no mistake to mend.")
    if meaning is None:
        return Diagnosis("This task has no exact meaning, so no rewrite is sure to keep it.")

    shorter = search(trace, meaning.shorter)
    if shorter.found:
        return Diagnosis(f"It is {_clause(trace, shorter.found)}", rewrite=shorter.found)
    if not shorter.is_complete:
        failure = f"The {shorter.tried:,} smallest rewrites fail, and it is too long to try more."
    elif shorter.tried:
        failure = f"No shorter rewrite mends it ({shorter.tried:,} tried)."
    else:
        failure = "No shorter way to write any part was found."
    if reordering := search(trace, meaning.reordered).found:
        return Diagnosis(f"{failure} But it is {_clause(trace, reordering)}", reordering=reordering)
    return Diagnosis(failure)
