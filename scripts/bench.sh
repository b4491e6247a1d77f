# shellcheck shell=bash
# ./dev bench [ARGS]
source "$(dirname "$0")/common.sh"

build ablate
install_tpu_compiler
python=$(python_environment reference)
exec "$python" bench/run.py "$@"
