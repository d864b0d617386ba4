# SHIM
from engine.parses.styles import (
    STYLE_NAMES,  # noqa: F401
    Style,  # noqa: F401
    as_tree,  # noqa: F401
    english_style,  # noqa: F401
    guess_style,  # noqa: F401
    is_lone_phrase,  # noqa: F401
    is_partly_labelled,  # noqa: F401
    looks_labelled,  # noqa: F401
    may_be_labelled,  # noqa: F401
    typed_style,  # noqa: F401
    with_round_brackets,  # noqa: F401
    without_empty_elements,  # noqa: F401
    without_wrapper,  # noqa: F401
)
