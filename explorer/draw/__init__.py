"""Painting that knows no view: the painter, colours, shared diagrams, and export to files."""
