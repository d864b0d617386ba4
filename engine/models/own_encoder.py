# SHIM
from engine.models.user_torch import OwnEncoder  # noqa: F401
