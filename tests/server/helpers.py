"""Small models and plain calls for the server's tests."""

import time

import numpy as np
import requests
import tensorflow as tf
from tensorflow_serving.apis import model_pb2


class Probe(tf.Module):
    """Shows how it was run."""

    def __init__(self):
        self.calls = tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def batch(self, x):
        return {"x": x, "batch_size": tf.fill(tf.shape(x), tf.size(x))}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float64)])
    def spin(self, seconds):
        until = tf.timestamp() + seconds[0]
        while tf.timestamp() < until:
            pass
        return seconds

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def count(self, x):
        return x + self.calls.assign_add(1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)], jit_compile=True)
    def compiled(self, x):
        return x + 1

    def save(self, folder):
        names = {"serving_default": "batch", "spin": "spin", "count": "count", "compiled": "compiled"}
        tf.saved_model.save(self, str(folder), {key: getattr(self, name) for key, name in names.items()})


def post(server, model, instances, signature=""):
    body = {"signature_name": signature, "instances": instances}
    return requests.post(f"{server.rest_url}/v1/models/{model}:predict", json=body, timeout=60)


def spec(name, **more):
    return model_pb2.ModelSpec(name=name, **more)


def texts(*values):
    return np.array([value.encode() for value in values], object)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
