"""The error that stops an export."""


class ExportError(Exception):
    """One sentence for the user: what came, what was expected, and what to do."""
