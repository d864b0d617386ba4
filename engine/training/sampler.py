# SHIM
from engine.training.state import (
    DROPOUT,  # noqa: F401
    BatchSampler,  # noqa: F401
)
