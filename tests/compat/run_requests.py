"""Answers requests in a TensorFlow session, as the server does. It needs no t2x, so it runs in any version.

python run_requests.py REQUESTS.json ANSWERS.json
"""

import json
import sys
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers its ops)


def answer_all(folder, requests):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def
        answers = {}
        for title, (name, inputs) in requests.items():
            signature = signatures[name]
            answers[title] = session.run(
                {key: output.name for key, output in signature.outputs.items()},
                {signature.inputs[key].name: value for key, value in inputs.items()},
            )
        return answers


def as_json(value):
    return value.decode() if isinstance(value, bytes) else value.tolist()


def main(requests_file, answers_file):
    requests = json.loads(Path(requests_file).read_text())
    answers = {folder: answer_all(folder, some) for folder, some in requests.items()}
    Path(answers_file).write_text(
        json.dumps({"version": tf.__version__, "answers": answers}, default=as_json)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
