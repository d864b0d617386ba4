# SHIM
from engine.analysis.equations import WorkedStep as Opened  # noqa: F401
from engine.analysis.equations import open_attention, open_step, open_verdict  # noqa: F401
