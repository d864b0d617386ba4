# SHIM
from engine.inference.hub import MODEL_NAME, PREFIX, NeedsDownload, holds_pretrained, is_hub_name  # noqa: F401
from engine.inference.hub import HubSource as HubRun  # noqa: F401
