"""Imported once by the process from which exports are forked."""

from t2x.cli.quiet import import_tensorflow

import_tensorflow()
