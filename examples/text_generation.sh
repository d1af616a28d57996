#!/usr/bin/env bash
# The text generation tutorial's model makes one character a call and has no signature.
# t2x-export puts the whole loop in the graph, behind a start string and num_generate.
#
#   examples/text_generation.sh [ONE_STEP_DIR | CHECKPOINT_DIR --vocab TRAINING_TEXT]
set -eu
source "$(dirname "$0")/serve_and_wait.sh"
tiny=$fixtures/tf-tutorial-char-rnn/keras2
[ $# -gt 0 ] || set -- "$tiny/training_checkpoints" --vocab "$tiny/vocab.json"

t2x-export "$@" --export_dir "$work/writer"
serve writer

curl -sS -d '{"signature_name": "generate", "instances": [{"start_string": "ROMEO:", "num_generate": 100}]}' \
    "localhost:$port/v1/models/writer:predict"
