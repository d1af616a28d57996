"""t2x-doctor's work: `running` examines a server, `folder` a SavedModel, and `request_body` a request.

`against` compares two models.
"""
