# shellcheck shell=bash
# ./dev test [reference|gpu-compile|storage|cloud|pages|package] [ARGS]
source "$(dirname "$0")/common.sh"

export OMP_NUM_THREADS=1

device=${ABLATE_TEST_DEVICE:-cpu}
[[ $device == cpu || $device == gpu ]] || die "ABLATE_TEST_DEVICE cannot be '$device'; choose cpu or gpu" 2
if [[ $device == gpu && ${1:-} =~ ^(reference|gpu-compile|storage|cloud|pages|package)$ ]]; then
  die "the $1 tests run only on the CPU; unset ABLATE_TEST_DEVICE" 2
fi

case ${1:-} in
  reference)
    build all
    run_pytest reference tests/reference "${in_parallel[@]}" "${@:2}"
    ;;
  gpu-compile)
    build ablate ops_probe
    "$build_dir/bin/ablate" backend install cuda-compiler >/dev/null
    reference=$(python_environment reference) # it traces the blocks
    ABLATE_TORCH_PYTHON=$reference run_isolated test tests/gpu --numprocesses "$jobs" --maxprocesses 4 "${@:2}"
    ;;
  storage)
    build ablate locate_probe store_probe
    gcloud=$(conda_environment gcloud requirements/gcloud.yml)
    ABLATE_GCLOUD=$gcloud run_isolated test tests/storage "${in_parallel[@]}" "${@:2}"
    ;;
  cloud)
    build ablate
    tools=$(conda_environment remote requirements/remote.yml)
    gcloud=$(conda_environment gcloud requirements/gcloud.yml)
    # For the client alone, which traces PyTorch blocks.
    ABLATE_TORCH_PYTHON=$(python_environment reference)
    export ABLATE_TORCH_PYTHON
    # These tests mostly wait.
    ABLATE_GCLOUD=$gcloud ABLATE_REMOTE_TOOLS=$tools run_isolated test tests/cloud --numprocesses 4 "${@:2}"
    ;;
  pages)
    build ablate designs_probe
    run_isolated pages tests/pages "${@:2}"
    ;;
  package)
    use_environment
    export ABLATE_DIST=$build_dir/dist
    rm -rf "$ABLATE_DIST"
    ABLATE_XZ_LEVEL=3 bash scripts/package.sh >/dev/null
    # The notebook borrows its PyTorch.
    reference=$(python_environment reference)
    ABLATE_TORCH_PYTHON=$reference ABLATE_ENV=$prefix run_pytest package tests/package "${in_parallel[@]}" "${@:2}"
    ;;
  *)
    build all
    folders="tests/cli tests/compatibility"
    if [[ $device == gpu ]]; then
      folders=tests/cli # the kept folders hold a CPU's numbers
      [[ -n ${ABLATE_PJRT_PLUGIN:-} ]] || "$build_dir/bin/ablate" backend install cuda >&2
    fi
    (($#)) || run_ctest .
    run_pytest test "$folders" "${in_parallel[@]}" "$@"
    ;;
esac
