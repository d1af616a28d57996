#!/usr/bin/env bash
# "Could not parse example input": t2t-exporter's model takes serialised ids, not text.
# The same flags given to t2x-export make a model that takes text.
#
#   examples/tensor2tensor.sh [TRAIN_DIR DATA_DIR]
set -eu
source "$(dirname "$0")/serve_and_wait.sh"

t2x-export --model=transformer --hparams_set=transformer_tiny --problem=translate_enes_wmt32k \
    --output_dir="${1:-$fixtures/t2t/tiny-1.15.7/train}" --data_dir="${2:-$fixtures/t2t/tiny-1.15.7/data}" \
    --export_dir="$work/enes"
serve enes

curl -sS -d '{"instances": ["Where is a song?"]}' "localhost:$port/v1/models/enes:predict"
