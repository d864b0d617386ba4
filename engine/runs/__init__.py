"""The run folder: all that a trainer and the window share."""
