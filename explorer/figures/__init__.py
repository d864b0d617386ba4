"""Pictures and numbers as files, with or without a window."""
