# SHIM
from engine.analysis.stack import clocks  # noqa: F401
from engine.analysis.stack import Meeting  # noqa: F401
from engine.analysis.stack import meeting  # noqa: F401
