#!/usr/bin/env bash
# "Trying to modify element 0 in a list with 0 elements": the transformer tutorial's export takes one scalar,
# and old servers drop an attribute that it needs. t2x-export rebuilds it from its weights, batched.
#
#   examples/transformer_tutorial.sh [TRANSLATOR_DIR]
set -eu
source "$(dirname "$0")/serve_and_wait.sh"

t2x-export "${1:-$fixtures/tf-tutorial-transformer/keras2/translator}" --export_dir "$work/translator"
serve translator

curl -sS -d '{"signature_name": "serving_default", "instances": [{"sentence": "Mi canción encuentra el móvil."}]}' \
    "localhost:$port/v1/models/translator:predict"
