# SHIM
from engine.models.learned_stack import soft_tops  # noqa: F401
