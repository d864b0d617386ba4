# SHIM
from engine.trees.fused import (
    LEFT,  # noqa: F401
    RIGHT,  # noqa: F401
    SIDES,  # noqa: F401
    Layout,  # noqa: F401
    Span,  # noqa: F401
    lay_out,  # noqa: F401
)
