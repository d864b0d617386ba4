"""A trained model in use: its verdicts, traces and scores, with or without edits."""
