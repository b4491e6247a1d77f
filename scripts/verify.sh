# shellcheck shell=bash
# ./dev verify [accuracy|install|sanitizers] [ARGS]
source "$(dirname "$0")/common.sh"

accuracy() {
  build all
  install_tpu_compiler
  run_pytest reference "tests/cli tests/reference" -m slow "$@"
}

installs() { bash scripts/test.sh package -m slow "$@"; }

sanitizers() (
  build_dir=$build_dir-sanitizers
  # GCC's guesses about uninitialized values are often wrong in instrumented code.
  build_flags="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
  build_flags+=" -D_GLIBCXX_ASSERTIONS -Wno-maybe-uninitialized"
  build all
  export LSAN_OPTIONS=suppressions=$PWD/scripts/leaks.supp UBSAN_OPTIONS=print_stacktrace=1
  ABLATE_FUZZ_RUNS=${ABLATE_FUZZ_RUNS:-20000} run_ctest
)

case ${1:-} in
  accuracy) accuracy "${@:2}" ;;
  install) installs "${@:2}" ;;
  sanitizers) sanitizers ;;
  "")
    sanitizers
    accuracy
    installs
    ;;
  *) die "unknown check '$1'; choose accuracy, install or sanitizers" 2 ;;
esac
