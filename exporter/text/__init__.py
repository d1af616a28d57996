"""Real text: rows cut into sentences that a model can read, and their translations put together again.

Everything works on flat vectors that hold many rows at once, so cost follows the amount of text.
"""
