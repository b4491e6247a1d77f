# shellcheck shell=bash
# ./dev test [reference|package] [ARGS]
source "$(dirname "$0")/common.sh"

# Files side by side use the cores better than threads do on such small models.
in_parallel=(--numprocesses "$jobs" --maxprocesses 4 --dist loadfile)
export OMP_NUM_THREADS=1

case ${1:-} in
  reference)
    build all
    install_tpu_compiler
    run_pytest reference tests/reference "${in_parallel[@]}" "${@:2}"
    ;;
  package)
    use_environment
    archive=$(bash scripts/package.sh)
    ABLATE_ARCHIVE=$archive ABLATE_ENV=$prefix run_pytest test tests/package "${@:2}"
    ;;
  *)
    build all
    (($#)) || run_ctest
    run_pytest test tests/cli "${in_parallel[@]}" "$@"
    ;;
esac
