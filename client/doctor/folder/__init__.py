"""The one part of the client that needs all of t2x: it reads a SavedModel's files with TensorFlow.

Only `t2x-doctor DIR` imports it, and `--against` its module for a checkpoint.
"""
