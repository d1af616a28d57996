"""The parsers inside an export: options and Examples."""

from hypothesis import given
from hypothesis import strategies as st

from tests.parsers import EXAMPLES, GOOD_EXAMPLES, GOOD_OPTIONS, QUERIES, check_examples, check_options


def test_options(attempts):
    attempts(2000)(given(GOOD_OPTIONS, st.lists(QUERIES, max_size=20))(check_options))()


def test_examples(attempts):
    attempts(2000)(given(GOOD_EXAMPLES, st.lists(EXAMPLES, max_size=20))(check_examples))()
