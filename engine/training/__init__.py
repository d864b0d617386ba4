"""A run adds data, validation, saving, stopping and several processes to `engine.fit`."""
