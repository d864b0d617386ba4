# SHIM
from engine.models.user_torch import (
    TorchCell,  # noqa: F401
    TorchModule,  # noqa: F401
    check_shape,  # noqa: F401
)
