# SHIM
from engine.models.huggingface import (
    Kind,  # noqa: F401
    PretrainedEncoder,  # noqa: F401
    PretrainedNetwork,  # noqa: F401
    names_only_safetensors,  # noqa: F401
    open_folder,  # noqa: F401
)
