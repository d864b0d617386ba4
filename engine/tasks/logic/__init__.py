"""Propositional logic: which of seven relations holds between two formulas?"""

from engine.errors import ParseError
from engine.tasks.logic.parser import parse
from engine.tasks.logic.readings import relation
from engine.tasks.logic.task import LogicTask

TASK = LogicTask()

__all__ = ["ParseError", "parse", "relation"]
