#!/usr/bin/env bash
# Exports a tiny checkpoint with an installed t2x, serves it, and queries it with that and with t2x-client.
#
#   packaging/main_job.sh T2X_BIN CLIENT_BIN
set -euo pipefail
whole=$1 client=$2
PATH=$whole:$PATH

read -r REST_PORT GRPC_PORT < <(python -c 'from t2x.server.launch import free_ports; print(*free_ports(2))')
source "$(dirname "$0")/../examples/serve_and_wait.sh"

for command in "$whole"/t2x-{export,serve,query,doctor,gateway} "$client"/t2x-{query,doctor}; do
    "$command" --version
    "$command" --help >/dev/null
done
if "$client/python" -c 'import tensorflow' 2>/dev/null; then
    echo "t2x-client installed TensorFlow." >&2
    exit 1
fi

tiny=$fixtures/t2t/tiny-1.6.3
t2x-export "$tiny/train" --data_dir "$tiny/data" --export_dir "$work/enes" --deploy "$work/deploy" 2>"$work/noise"
diff /dev/null "$work/noise"
serve enes

for bin in "$whole" "$client"; do
    for url in "http://localhost:$REST_PORT" "grpc://localhost:$GRPC_PORT"; do
        echo "My song finds the phone." | "$bin/t2x-query" --server "$url" --model enes 2>&1 |
            diff - <(echo "Mi canción encuentra el móvil.")
    done
    "$bin/t2x-doctor" --server "http://localhost:$REST_PORT" --model enes >/dev/null
done
t2x-doctor "$work/enes" >/dev/null
# Every line of the server's log is its own.
sed '/^t2x-serve: /d' "$work/server.log" | diff /dev/null -
