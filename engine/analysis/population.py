# SHIM
from engine.analysis.meanings import Population  # noqa: F401
from engine.analysis.meanings import variables_for  # noqa: F401
from engine.analysis.meanings import population_for  # noqa: F401
from engine.analysis.meanings import _generated  # noqa: F401
