# SHIM
from engine.user_code import UserCodeError as OwnFault  # noqa: F401
from engine.user_code import blaming, execute  # noqa: F401
