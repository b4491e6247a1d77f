# shellcheck shell=bash
# ./dev lint [FILE...]: runs every linter, even after one has failed.
source "$(dirname "$0")/common.sh"

if (($#)); then
  candidates=("$@")
else
  mapfile -t candidates < <(
    printf '%s\n' dev .ci/run
    # What is kept of a release stays as it was.
    find . \( -path './build*' -o -path ./dist -o -path ./shared -o -name '.?*' \
      -o -path './tests/compatibility/[0-9]*' \) -prune -o -type f -printf '%P\n'
  )
fi
cpp=() shell=() python=() typed=()
for file in "${candidates[@]}"; do
  [[ -f $file ]] || die "$file: there is no such file; give a path from the repository's root" 2
  case $file in
    *.cpp | *.h) cpp+=("$file") ;;
    *.sh | dev | .ci/run) shell+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py) python+=("$file") typed+=("$file") ;;
  esac
done

use_environment
tools=$(conda_environment lint requirements/lint.yml)/bin
lint_python=$(python_environment lint)
failed=()
check() { "${@:2}" || failed+=("$1"); }

if ((${#shell[@]})); then
  check shellcheck "$tools/shellcheck" --external-sources --source-path=SCRIPTDIR "${shell[@]}"
fi
if ((${#python[@]})); then
  check ruff "$lint_python" -m ruff check --quiet "${python[@]}"
  check "ruff format" "$lint_python" -m ruff format --quiet --diff "${python[@]}"
fi
if ((${#typed[@]})); then check mypy "$lint_python" -m mypy --no-error-summary "${typed[@]}"; fi
if ((${#cpp[@]})); then
  check clang-format "$tools/clang-format" --dry-run --Werror "${cpp[@]}"
  # Each source is checked by itself, which also shows that it includes the project's headers that it needs. Nothing is
  # built in this folder.
  build_dir=$build_dir/lint
  configure -O2 -DABLATE_BATCHES=OFF
  cmake --build "$build_dir" --target build.ninja >/dev/null # lists files added since
  check clang-tidy python scripts/tidy.py --tool "$tools/clang-tidy" --clang "$tools/clang-22" --build "$build_dir" \
    --stamps "$cache/tidy" --include "$prefix/include" --jobs "$jobs" "${cpp[@]}"
fi
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
say "lint passed"
