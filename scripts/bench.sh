# shellcheck shell=bash
# ./dev bench [ARGS]
source "$(dirname "$0")/common.sh"

build ablate
python=$(python_environment reference)
if [[ " $* " =~ \ --device[\ =]gpu\  ]]; then
  "$build_dir/bin/ablate" backend install cuda >&2
  pip_install "$python" --requirement requirements/reference.txt "jax[cuda13]"
fi
exec "$python" bench/run.py "$@"
