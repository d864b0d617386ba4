# SHIM
from engine.analysis.attention import by_distance_alone  # noqa: F401
from engine.analysis.attention import arcs_between_neighbours  # noqa: F401
