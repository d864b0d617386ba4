"""Widgets that know no view: the canvas, controls, dialogs, and the base class of tabs."""
