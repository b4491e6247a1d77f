# shellcheck shell=bash
# ./dev package: prints the paths of the archive and the wheel.
source "$(dirname "$0")/common.sh"

(($# == 0)) || die "./dev package takes no arguments; ABLATE_DIST moves its output" 2
build ablate
tree=$build_dir/package/ablate-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build_dir/CMakeCache.txt")-linux-x86_64
folder=${ABLATE_DIST:-$PWD/dist}
rm -rf "$build_dir/package"
mkdir -p "$folder"
python scripts/bundle.py "$build_dir/bin/ablate" "$prefix" "$tree"

# Each takes one core. A level of 1 is many times quicker, for tests.
python scripts/pack_archive.py "$tree" "$folder" "${ABLATE_XZ_LEVEL:-6}" &
status=0
python scripts/pack_wheel.py "$tree" "$folder" || status=$?
wait $!
exit "$status"
