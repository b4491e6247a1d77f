# shellcheck shell=bash
# Part of ./dev verify: sanitize.sh address|thread [ARGS]
source "$(dirname "$0")/common.sh"

build_dir=$build_dir-$1
export ABLATE_BUILD_DIR=$build_dir
# The supervisor tries a crashed run again, so a test can pass in spite of a finding. The findings go to files.
findings=$build_dir/findings
rm -rf "$findings"
mkdir -p "$findings"
options="log_path=$findings/log"
# Unoptimized code compiles in half the time, and keeps every access.
build_flags="-O0 -g1 -fsanitize=$1"
failed=0

if [[ $1 == address ]]; then
  build_flags+=",undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
  build all
  export ASAN_OPTIONS=$options UBSAN_OPTIONS=$options:print_stacktrace=1
  export LSAN_OPTIONS=suppressions=$PWD/scripts/leaks.supp:print_suppressions=0
  ABLATE_FUZZ_RUNS=${ABLATE_FUZZ_RUNS:-5000} run_ctest . || failed=1
  # The sanitizer's own memory would fail the tests that measure ours.
  run_pytest test tests/cli "${in_parallel[@]}" -k "not memory" "${@:2}" || failed=1
else
  build ablate base_test runtime_test
  # A lease has a thread when the worker is forked, but holds it still.
  export TSAN_OPTIONS=$options:die_after_fork=0:suppressions=$PWD/scripts/races.supp
  run_ctest '^(base|runtime)$' || failed=1
  run_pytest test tests/cli "${in_parallel[@]}" \
    -k "together_stop or side_by_side or test_tracking or streamed_run or long_text_streams" "${@:2}" || failed=1
  run_isolated test tests/storage "${in_parallel[@]}" -k "side_by_side or second_run_waits" "${@:2}" || failed=1
  run_isolated pages tests/pages -k "hundred_readers or submits" "${@:2}" || failed=1
fi

if [[ -n $(ls "$findings") ]]; then
  grep -hE 'SUMMARY|runtime error' "$findings"/* | sort | uniq -c >&2
  die "the $1 sanitizer's findings are in $findings"
fi
exit "$failed"
