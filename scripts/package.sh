# shellcheck shell=bash
# ./dev package: prints the archive's path.
source "$(dirname "$0")/common.sh"

build ablate
name=ablate-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build_dir/CMakeCache.txt")-linux-x86_64
stage=$build_dir/package
rm -rf "$stage"
python scripts/bundle.py "$build_dir/bin/ablate" "$prefix" "$stage/$name"
# CMake can write xz, which a bare machine may lack.
(cd "$stage" && cmake -E tar cJf "$name.tar.xz" "$name")
mkdir -p dist
mv "$stage/$name.tar.xz" dist/
echo "$PWD/dist/$name.tar.xz"
