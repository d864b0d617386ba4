"""The Treelens window. It never imports torch or the training loop."""
