# SHIM
from engine.inference.gradients import GradientTrace  # noqa: F401
from engine.inference.gradients import trace_gradients  # noqa: F401
