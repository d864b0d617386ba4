# SHIM
from engine.models.user_code import (
    OWN,  # noqa: F401
    OwnSettings,  # noqa: F401
    build_cell,  # noqa: F401
    is_torch_class,  # noqa: F401
)
