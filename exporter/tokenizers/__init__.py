"""Tokenizers that run in the graph, both ways."""
