"""The application: its process, its window, and the commands in its menus."""
