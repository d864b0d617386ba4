"""What the window knows, apart from any widget. Tabs subscribe to it."""
