# shellcheck shell=bash
# Sourced by each job: moves to the repository's root, and offers the build steps.
set -euo pipefail
shopt -s inherit_errexit

cache=$(realpath -ms "${ABLATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ablate}")
build_dir=${ABLATE_BUILD_DIR:+$(realpath -ms "$ABLATE_BUILD_DIR")}
prefix=${ABLATE_ENV:+$(realpath -ms "$ABLATE_ENV")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build_dir=${build_dir:-$PWD/build}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export ABLATE_CACHE=$cache ABLATE_BUILD_DIR=$build_dir

say() { printf 'dev: %s\n' "$*" >&2; }

# die MESSAGE [STATUS]
die() {
  say "$1"
  exit "${2:-1}"
}

source scripts/dependencies.sh

# Puts the compiler and libraries in reach, and sets `prefix` to their folder.
use_environment() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "the XLA plugins need Linux on x86-64, and this is $(uname -sm)"
  [[ -n $prefix ]] || prefix=$(conda_environment env environment.yml)
  [[ -x $prefix/bin/c++ ]] || die "$prefix has no compiler; unset ABLATE_ENV, or create it from environment.yml" 2
  # Another active conda environment would bring its own headers and libraries in through these.
  unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
  # Without these, checkouts share nothing that makes or uses a precompiled header.
  export CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_COMPILERTYPE=gcc CCACHE_PCH_EXTSUM=1
  install_plugin cpu xla-cpu-pjrt 0.0.1
}

# configure [FLAGS [OPTION]]: starts afresh when the environment or the flags have changed, since CMake remembers paths.
configure() {
  local flags=${1:--O2} stamp=$build_dir/configured-with
  local wanted="$PWD $prefix $cache $flags${2:+ $2}"
  [[ -f $build_dir/build.ninja && -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  rm -f "$stamp"
  cmake --fresh --log-level=WARNING -S . -B "$build_dir" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_FLAGS_RELEASE="$flags" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_LINKER_TYPE=MOLD "${@:2}" >&2
  echo "$wanted" >"$stamp"
}

# build TARGET...
build() {
  use_environment
  configure "${build_flags:-}"
  cmake --build "$build_dir" --parallel "$jobs" --target "$@" >&2
}

# run_ctest PATTERN
run_ctest() { ctest --test-dir "$build_dir" --parallel "$jobs" --output-on-failure --no-tests=error --tests-regex "$1"; }

# run_pytest ENVIRONMENT FOLDER [ARGS]: tests named in ARGS take FOLDER's place.
run_pytest() {
  local python
  python=$(python_environment "$1")
  "$python" -m pytest -o "testpaths=$2" "${@:3}"
}

# Files side by side use the cores better than threads do on such small models.
# shellcheck disable=SC2034
in_parallel=(--numprocesses "$jobs" --maxprocesses 4 --dist loadfile)

# run_isolated ENVIRONMENT FOLDER [ARGS]: Google's client, gcloud and Chromium call out on their own, so they get no
# network but loopback.
run_isolated() {
  local python isolate=(unshare --map-root-user --net)
  python=$(python_environment "$1")
  "${isolate[@]}" true || isolate=(env) # the tests then skip, and say why
  "${isolate[@]}" "$python" -m pytest -o "testpaths=$2" "${@:3}"
}

# The TPU compiler runs on any machine, so the tests compile for TPUs with it. It is not open source, and an index may
# forbid it. Only that lets its tests skip; any other trouble with the installation is a failure.
install_tpu_compiler() {
  unset ABLATE_LIBTPU_WITHHELD
  if [[ ! -d $cache/plugins/tpu ]] && index_forbids libtpu; then
    say "WARNING: the package index withholds libtpu, so NOTHING IS COMPILED FOR A TPU; see docs/tpu-compiler.md"
    export ABLATE_LIBTPU_WITHHELD=1
  else
    install_plugin tpu libtpu 0.0.55
  fi
}
