"""The panel beside the tabs, in which a lesson is read or written."""
