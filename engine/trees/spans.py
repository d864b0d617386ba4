# SHIM
from engine.parses.spans import (
    Agreement,  # noqa: F401
    compare,  # noqa: F401
    f1,  # noqa: F401
    without_leaves,  # noqa: F401
    word_spans,  # noqa: F401
)
