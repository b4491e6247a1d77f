# shellcheck shell=bash
# ./dev gpu-check: prints the path of the bundle.
source "$(dirname "$0")/common.sh"

(($# == 0)) || die "./dev gpu-check takes no arguments; ABLATE_DIST moves its output" 2
build ablate
folder=${ABLATE_DIST:-$PWD/dist}
rm -rf "$build_dir/gpu-check"
mkdir -p "$folder"
python scripts/pack_gpu_check.py "$build_dir/bin/ablate" "$prefix" "$build_dir/gpu-check/ablate-gpu-check" "$folder"
