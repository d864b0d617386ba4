"""Faults in what a person gave us. They are shown as a message, never as a traceback."""

import numbers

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


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in _OUT_OF_MEMORY)
    return isinstance(error, MemoryError)


def is_expected(error: BaseException) -> bool:
    """Is it bad input or a refusal by the machine? Any other error is a fault in the code."""
    return isinstance(error, InputError | OSError) or is_out_of_memory(error)


def explain(error: Exception) -> str:
    """The error as a message for a person."""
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
    """A number with its noun: 1 head, 2 heads."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def check_index(name: str, index: object, count: int, owner: str) -> None:
    """For a layer, head, side or position that a person gave in Python."""
    is_integer = isinstance(index, numbers.Integral) and not isinstance(index, bool)
    if not (is_integer and index in range(count)):
        raise InputError(
            f"there is no {name} {index!r}; {owner} has {counted(count, name)}, counted from 0"
        )
