# shellcheck shell=bash
# ./dev install PREFIX
target=${1:+$(realpath -ms -- "$1")}
source "$(dirname "$0")/common.sh"

[[ $# == 1 && -n $target ]] || die "name one folder, as in: ./dev install ~/.local" 2
build ablate run_study
python scripts/bundle.py "$build_dir/bin/ablate" "$prefix" "$target"
python scripts/bundle_library.py "$build_dir" "$prefix" "$target"
say "installed $target/bin/ablate; for the demo, run it with 'init' and then with 'run study.yaml'"
