# SHIM
from engine.parses.syntax import (
    Syntax,  # noqa: F401
    curried,  # noqa: F401
    flat,  # noqa: F401
    is_marker,  # noqa: F401
    marker_of,  # noqa: F401
    placed_in,  # noqa: F401
    read_syntax,  # noqa: F401
)
