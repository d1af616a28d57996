"""Other products' APIs, mapped to the client. It holds no decoding logic: the exports do the work.

    guard  ->  opennmt, libretranslate, deepl, openai, page  ->  routing  ->  models  ->  backend

`startup` builds these from `config`, and `web` says what an API is made of.
Only `embedded` and `hook_bpe` import TensorFlow, so a gateway in front of a model server runs without it.
"""
