"""The networks that the search drives."""
