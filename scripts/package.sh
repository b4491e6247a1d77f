# shellcheck shell=bash
# ./dev package: prints the archive's path.
source "$(dirname "$0")/common.sh"

build ablate
name=ablate-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build_dir/CMakeCache.txt")-linux-x86_64
stage=$build_dir/package
rm -rf "$stage"
python scripts/bundle.py "$build_dir/bin/ablate" "$prefix" "$stage/$name"
# Python can write xz, which a bare machine may lack. A level of 0 is many times quicker, for tests.
(cd "$stage" && python -c 'import sys, tarfile
with tarfile.open(sys.argv[1] + ".tar.xz", "w:xz", preset=int(sys.argv[2])) as archive: archive.add(sys.argv[1])' \
  "$name" "${ABLATE_XZ_LEVEL:-6}")
folder=${ABLATE_DIST:-$PWD/dist}
mkdir -p "$folder"
mv "$stage/$name.tar.xz" "$folder/"
echo "$folder/$name.tar.xz"
