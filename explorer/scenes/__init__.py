"""Pictures. Each is a pure function of a trace and a playhead, for the screen and for export."""
