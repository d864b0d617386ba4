# SHIM
from engine.analysis.patching import Change  # noqa: F401
from engine.analysis.patching import Outcome  # noqa: F401
from engine.analysis.patching import word_nodes  # noqa: F401
from engine.analysis.patching import words_of  # noqa: F401
from engine.analysis.patching import substitutes  # noqa: F401
from engine.analysis.patching import changed  # noqa: F401
from engine.analysis.patching import check_word  # noqa: F401
from engine.analysis.patching import check_change  # noqa: F401
from engine.analysis.patching import candidates  # noqa: F401
from engine.analysis.patching import outcomes  # noqa: F401
from engine.analysis.patching import clearest_change  # noqa: F401
