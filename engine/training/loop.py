# SHIM
from engine.training.trainer import (
    CHECKPOINTS,  # noqa: F401
    Progress,  # noqa: F401
    Trainer,  # noqa: F401
)
