"""The models, each written once for both backends."""
