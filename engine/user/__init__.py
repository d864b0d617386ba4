"""Adapters for modules that we did not write, such as a user's `Cell` or `Encoder`."""
