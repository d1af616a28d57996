"""The contract that exports and clients share: signatures, options and limits. Imports no TensorFlow."""
