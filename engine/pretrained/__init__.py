"""Hugging Face models: finding one, opening it, and giving it the sites that ours have."""
