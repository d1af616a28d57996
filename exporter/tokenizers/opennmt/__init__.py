"""OpenNMT's tokenizer and detokenizer. `settings` and `codes` import no TensorFlow."""
