# Sourced by the examples. Gives them a scratch folder and `serve NAME`, and cleans up after them.
work=$(mktemp -d)
port=${REST_PORT:-8501}
fixtures=$(dirname "$0")/../tests/fixtures
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT

# Serves the export in $work/NAME, and returns once it answers.
serve() {
    "${T2X_MODEL_SERVER:-t2x-serve}" --model_name="$1" --model_base_path="$work/$1" \
        --port="${GRPC_PORT:-8500}" --rest_api_port="$port" >"$work/server.log" 2>&1 &
    until curl -s "localhost:$port/v1/models/$1" | grep -q AVAILABLE; do
        kill -0 $! 2>/dev/null || { cat "$work/server.log" >&2; exit 1; }
        sleep 0.2
    done
}
