"""Propositional logic: which of seven relations holds between two formulas?"""

from engine.errors import ParseError
from engine.tasks.logic.parser import parse
from engine.tasks.logic.task import LogicTask
from engine.tasks.logic.truth import relation

TASK = LogicTask()

__all__ = ["ParseError", "parse", "relation"]
