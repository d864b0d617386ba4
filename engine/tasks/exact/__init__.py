"""A task from a few words, a generator and an exact evaluator."""
