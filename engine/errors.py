"""Faults in what a person gave us. They are shown as a message, never as a traceback.

A message names an option through `option` or `setting`, and each front end spells it its own way:

    raise InputError(f"name another column with {option('label_column')}")
"""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager

# torch says that memory ran out with a RuntimeError, in other words for each device and system.
_OUT_OF_MEMORY = (
    "out of memory",  # CUDA and MPS
    "DefaultCPUAllocator:",
    "std::bad_alloc",
    "_STATUS_ALLOC_FAILED",  # cuBLAS and cuDNN
    "Invalid buffer size",  # MPS
)


class InputError(ValueError):
    """Bad input; the message names the cause."""


class DamagedFile(InputError):
    """One of our own files that does not hold what it should."""


class UnreadableInput(InputError):
    """What was typed is no input of this task. It may be meant for another."""


class BrokenTorch(InputError, ImportError):
    """torch is missing, or fails as it loads."""


class FileInUse(PermissionError):
    """Windows will not replace or remove a file while another program has it open."""


class ParseError(InputError):
    """Text that cannot be read. `position` counts characters from 1."""

    def __init__(self, reason: str, position: int) -> None:
        super().__init__(reason, position)
        self.reason = reason
        self.position = position

    def __str__(self) -> str:
        return f"character {self.position}: {self.reason}"


class Spelling:
    """How a front end writes an option. This one writes Python's keyword arguments.

    A value in capitals, such as PATH, stands for whatever the person will give.
    """

    def option(self, name: str, value: object) -> str:
        if value is None:
            return f"{name}="
        is_text = isinstance(value, str) and not value.isupper()
        return f'{name}="{value}"' if is_text else f"{name}={value}"

    def setting(self, name: str, value: object) -> str:
        return self.option(name, value)


class CommandLineSpelling(Spelling):
    """Writes `--label-column`, `--data PATH` and `--set numeric=true`."""

    def option(self, name: str, value: object) -> str:
        flag = "--" + name.replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"

    def setting(self, name: str, value: object) -> str:
        if value is None:
            return f"--set {name}"
        return f"--set {name}={str(value).lower() if isinstance(value, bool) else value}"


PYTHON = Spelling()
COMMAND_LINE = CommandLineSpelling()
# It is one for the whole process, since a front end's threads must all spell alike.
_spelling: Spelling = PYTHON


@contextmanager
def spelling(chosen: Spelling) -> Iterator[None]:
    """Spell options in this way for as long as a front end runs."""
    global _spelling
    before, _spelling = _spelling, chosen
    try:
        yield
    finally:
        _spelling = before


def current_spelling() -> Spelling:
    return _spelling


def option(name: str, value: object = None) -> str:
    """Write an option, given by its name in Python, as the person would give it.

    option("task", "trees")  # task="trees" in Python, and --task trees on the command line
    """
    return _spelling.option(name, value)


def setting(name: str, value: object = None) -> str:
    """Write one of a model's settings as the person would give it."""
    return _spelling.setting(name, value)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in _OUT_OF_MEMORY)
    return isinstance(error, MemoryError)


def is_expected(error: BaseException) -> bool:
    """Is it bad input or a refusal by the machine? Any other error is a fault in the code."""
    return isinstance(error, InputError | OSError) or is_out_of_memory(error)


def explain(error: Exception) -> str:
    """Write the error as a message for a person."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if is_out_of_memory(error):
        return _explain_memory(error)
    return str(error) if is_expected(error) else f"{type(error).__name__}: {error}"


def _explain_memory(error: Exception) -> str:
    lead = "there is not enough memory"
    if str(error).startswith(lead):  # explained already, with advice
        return str(error)
    details = str(error).partition("\n")[0][:200]
    return f"{lead} ({details})" if details else lead


def as_sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:].rstrip('.')}."


def quoted(text: str, limit: int = 40) -> str:
    """Text as it appears inside a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def counted(count: int, noun: str) -> str:
    """Write a number with its noun: 1 head, 2 heads."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def check_index(name: str, index: object, count: int, owner: str) -> None:
    """Check a layer, head, side or position that a person gave in Python."""
    is_integer = isinstance(index, numbers.Integral) and not isinstance(index, bool)
    if not (is_integer and index in range(count)):
        raise InputError(
            f"there is no {name} {index!r}; {owner} has {counted(count, name)}, counted from 0"
        )
