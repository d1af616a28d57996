"""Turns a checkpoint into a text-to-text SavedModel."""
