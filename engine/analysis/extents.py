# SHIM
from engine.analysis.attention import subtree_extents  # noqa: F401
