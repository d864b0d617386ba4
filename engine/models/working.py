# SHIM
from engine.models.equations import (
    Line,  # noqa: F401
    Working,  # noqa: F401
    with_children,  # noqa: F401
)
