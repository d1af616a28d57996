"""A folder from which Docker, Compose and Kubernetes serve one export. See docs/deployment.md.

`files` says what is in it, `names` what things are called, and `folder` writes it without harm to the user's
own files. Only `files` imports TensorFlow.
"""
