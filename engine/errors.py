"""Faults in what a person gave us. They are shown as a message, never as a traceback."""


class InputError(ValueError):
    """Bad input; the message names the cause."""


class ParseError(InputError):
    """Text that cannot be read. `position` counts characters from 1."""

    def __init__(self, reason: str, position: int) -> None:
        super().__init__(reason, position)
        self.reason = reason
        self.position = position

    def __str__(self) -> str:
        return f"character {self.position}: {self.reason}"


def explain(error: Exception) -> str:
    """One line for a bad input or a refusal by the operating system."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def quoted(text: str, limit: int = 40) -> str:
    """Text as it appears inside a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def counted(count: int, noun: str) -> str:
    """A number with its noun: 1 head, 2 heads."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
