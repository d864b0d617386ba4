# SHIM
from engine.data.labels import numbers_of  # noqa: F401
from engine.metrics import pearson  # noqa: F401
