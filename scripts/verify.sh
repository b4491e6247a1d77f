# shellcheck shell=bash
# ./dev verify [accuracy|gpu-compile|install|sanitizers|threads] [ARGS]
source "$(dirname "$0")/common.sh"

accuracy() {
  build all
  run_pytest reference "tests/cli tests/reference" -m slow "$@"
}

gpu_compiles() { bash scripts/test.sh gpu-compile -m slow -rP "$@"; }

installs() { bash scripts/test.sh package -m slow "$@"; }

case ${1:-} in
  accuracy) accuracy "${@:2}" ;;
  gpu-compile) gpu_compiles "${@:2}" ;;
  install) installs "${@:2}" ;;
  sanitizers) bash scripts/sanitize.sh address "${@:2}" ;;
  threads) bash scripts/sanitize.sh thread "${@:2}" ;;
  "")
    bash scripts/sanitize.sh address
    bash scripts/sanitize.sh thread
    accuracy
    gpu_compiles
    installs
    ;;
  *) die "unknown check '$1'; choose accuracy, gpu-compile, install, sanitizers or threads" 2 ;;
esac
