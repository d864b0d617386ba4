# SHIM
from engine.parses.layout import place_nodes  # noqa: F401
