"""The serving signatures: requests in, checked rows, batches, answers out."""
