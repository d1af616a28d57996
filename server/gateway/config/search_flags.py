"""The flags that go to the model with each row."""

import math

from t2x.client._languages import closest_code
from t2x.server.gateway.config.flags import LANGUAGE_FLAGS, SEARCH_OPTIONS
from t2x.server.gateway.config.options import Options
from t2x.signatures.description import Description
from t2x.signatures.options import Value

_NO_LIMIT = 2**31 - 1


def search_options(options: Options, model: Description) -> dict[str, Value]:
    """The request options that the flags set. A flag that was not given leaves the model's own default."""
    given = {name: options[flag] for flag, name in SEARCH_OPTIONS.items() if options.is_given(flag)}
    if given.get("max_num_unks") == math.inf:
        given["max_num_unks"] = _NO_LIMIT if model.defaults.get("max_num_unks") else None
    for name in LANGUAGE_FLAGS:
        if options[name]:
            given[name] = closest_code(options[name], model.language_codes(name)) or options[name]
    # A model server may swap in a version with other defaults, so it is sent even a value that is today's.
    return {
        name: value
        for name, value in given.items()
        if value is not None and (options.server or value != model.defaults.get(name))
    }
