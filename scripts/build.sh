# shellcheck shell=bash
# ./dev build [TARGET...]
source "$(dirname "$0")/common.sh"

build "${@:-ablate}"
