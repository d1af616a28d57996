"""A stand-in for OpenNMT's REST translation server. It holds no decoding logic: the export does the work.

    command_line, flags  ->  startup  ->  routes  ->  translation, page  ->  backend

Only `embedded` and `hook_bpe` import TensorFlow, so a gateway in front of a model server runs without it.
"""
