"""A model server that answers as tensorflow_model_server does, for any SavedModel.

    rest, grpc_api  ->  repository  ->  model  ->  batching  ->  session

`model.Model` and `repository.Repository` open no port and can be used in-process. `launch` and `settings`
import no TensorFlow.
"""
