# SHIM
from engine.parses.brackets import (
    BRACKET_WORDS,  # noqa: F401
    LabelledTree,  # noqa: F401
    hide_escapes,  # noqa: F401
    is_one_bracket,  # noqa: F401
    outermost_pieces,  # noqa: F401
    read_brackets,  # noqa: F401
    read_sentence,  # noqa: F401
    spell_escapes,  # noqa: F401
    tokens_of,  # noqa: F401
    with_spans,  # noqa: F401
)
