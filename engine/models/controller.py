# SHIM
from engine.models.learned_stack import (
    ACTIONS,  # noqa: F401
    Controller,  # noqa: F401
)
