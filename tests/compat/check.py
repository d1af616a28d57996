"""Fails unless exports give the same answers in this TensorFlow and in the oldest supported server's.

python -m tests.compat.check --old-python .venv-2.13/bin/python
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from t2x.exporter.export import export
from t2x.exporter.wrap import wrap
from t2x.signatures.description import OLDEST_SERVER
from tests.awkward_text import AWKWARD_TEXT
from tests.tutorials import CHAR_RNN, TRANSFORMER, load, read_cases

T2T = Path(__file__).parents[1] / "fixtures" / "t2t" / "tiny-1.15.7"
ENGLISH = ["The house is wonderful.", "Good morning, how are you?", "The committee will meet again on 3 May."]
SAMPLING = "temperature=0.9&top_k=20&top_p=0.95&seed=7"


def translation_requests(sentences, prefix):
    """By title: a signature's name and its inputs."""

    def translate(options, rows=sentences):
        return "translate", {"sentence": rows, "options": [options] * len(rows)}

    scored = {"sentence": sentences, "target": sentences[::-1], "options": [""] * len(sentences)}
    return {
        "default": ("serving_default", {"sentence": [*sentences, "", " ".join(sentences[:2])]}),
        "greedy": translate("beam_size=1&raw=true"),
        "beam": translate("beam_size=4&n_best=3"),
        "prefix": translate(f"beam_size=2&prefix={prefix}"),
        "sampling": translate(f"beam_size=1&{SAMPLING}"),
        "awkward text": translate("beam_size=1&max_length=8", AWKWARD_TEXT),
        "no rows": translate("", []),
        "score": ("score", scored),
    }


def generation_requests():
    def sample(options, prompts):
        rows = len(prompts)
        return "sample", {"start_string": prompts, "num_generate": [40] * rows, "options": [options] * rows}

    return {
        "argmax": sample("temperature=0", AWKWARD_TEXT),
        "sampling": sample(SAMPLING, ["ROMEO:", "", "¿Qué"]),
        "stop": sample(f"{SAMPLING}&stop=e", ["ROMEO:", "a"]),
        "no rows": sample("", []),
    }


def save_scalar_model(folder):
    module = tf.Module()
    module.split = tf.function(
        lambda text: tf.strings.split(text), [tf.TensorSpec([], tf.string)], autograph=False
    )
    tf.saved_model.save(module, folder)
    return folder


def make_exports(work):
    """The requests for each new version folder."""

    def inputs(golden):
        return [case["input"] for case in read_cases(golden)[:12]]

    translator, rnn = TRANSFORMER / "keras2", CHAR_RNN / "keras2"
    models = {
        "tensor2tensor": (
            load(T2T / "train", data_dir=T2T / "data"),
            translation_requests(inputs(T2T / "golden.jsonl"), "El"),
        ),
        "transformer-tutorial": (
            load(translator / "translator"),
            translation_requests(inputs(translator / "golden.jsonl"), "the"),
        ),
        "character-rnn": (load(rnn / "one_step", vocab=rnn / "vocab.json"), generation_requests()),
        "t5-small": (load("google-t5/t5-small", target_lang="de"), translation_requests(ENGLISH, "Das")),
    }
    exports = {str(export(spec, work / name)): requests for name, (spec, requests) in models.items()}
    wrapped = wrap(save_scalar_model(work / "scalar"), work / "wrapped").folder
    return exports | {str(wrapped): {"default": ("serving_default", {"text": ENGLISH})}}


def run_requests(python, requests_file):
    answers_file = requests_file.with_name("answers.json")
    command = [python, Path(__file__).with_name("run_requests.py"), requests_file, answers_file]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"The requests failed under {python}:\n{result.stderr[-4000:]}")
    return json.loads(answers_file.read_text())


def faults(new, old):
    """What is wrong with one request's outputs. Scores may differ by rounding."""
    # Two equal refusals would prove nothing.
    yield from (f"refused: {error}" for error in new.get("error", []) if error)
    for name, values in new.items():
        expected, found = np.array(values), np.array(old[name])
        if expected.dtype.kind == "f" and expected.shape == found.shape:
            same = np.allclose(found, expected, rtol=1e-4, atol=1e-4)
        else:
            same = values == old[name]
        if not same:
            yield f"{name} is {values} here and {old[name]} there"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--old-python", required=True, help="a Python that has tests/compat/requirements.txt")
    old_python = parser.parse_args().old_python
    with tempfile.TemporaryDirectory() as scratch:
        requests_file = Path(scratch) / "requests.json"
        requests_file.write_text(json.dumps(make_exports(Path(scratch))))
        old, new = run_requests(old_python, requests_file), run_requests(sys.executable, requests_file)
    if not old["version"].startswith(f"{OLDEST_SERVER}."):
        sys.exit(f"{old_python} has TensorFlow {old['version']}, not {OLDEST_SERVER}.")

    failures = 0
    for folder, answers in new["answers"].items():
        for title, outputs in answers.items():
            found = list(faults(outputs, old["answers"][folder][title]))
            print(f"{Path(folder).parent.name}, {title}: {'; '.join(found) or 'same'}")
            failures += bool(found)
    print(f"TensorFlow {new['version']} against {old['version']}: {failures} requests failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
