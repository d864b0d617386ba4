# SHIM
from engine.models.batch import (
    CLOSE_ID,  # noqa: F401
    FIRST_WORD_ID,  # noqa: F401
    OPEN_ID,  # noqa: F401
    PADDING_ID,  # noqa: F401
    UNKNOWN_ID,  # noqa: F401
    Batch,  # noqa: F401
    by_similar_length,  # noqa: F401
)
