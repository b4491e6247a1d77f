# shellcheck shell=bash
# ./dev demo [ARGS]
source "$(dirname "$0")/common.sh"

build ablate
exec "$build_dir/bin/ablate" run examples/demo.yaml --out "$build_dir/demo" "$@"
