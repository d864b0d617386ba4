# SHIM
from engine.inference.model import Model as Trained  # noqa: F401
from engine.inference.model import bundled_parser, parse_english, untrained_note  # noqa: F401
