"""One tab or panel each. They share the document and never import each other."""
