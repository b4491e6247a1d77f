# shellcheck shell=bash
# ./dev bench [ARGS]
source "$(dirname "$0")/common.sh"

build ablate
python=$(python_environment reference)
exec "$python" bench/run.py "$@"
