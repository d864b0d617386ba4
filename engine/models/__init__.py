"""The models, each written once for both backends. `presets.py` is the table of them."""
