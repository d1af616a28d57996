"""`t2x-doctor --against`: two models answer the same lines, and the report says how far they agree."""
