# shellcheck shell=bash disable=SC2154
# Part of common.sh: installs tools and libraries under the cache. Each step leaves its mark last, so that an
# interrupted one is done again.

# The release is conda-forge's binary, unchanged, so the checksum is that of bin/micromamba in its package.
micromamba_release=2.9.0-0
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

# Holds a lock until the calling subshell ends, since checkouts share the cache.
lock() {
  mkdir -p "$cache/locks"
  exec 9>"$cache/locks/$1"
  if command -v flock >/dev/null; then flock 9 || true; fi
}

# fetch_program URL SHA256 FILE
fetch_program() {
  local partial=$3.$$.partial
  mkdir -p "$(dirname "$3")"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$partial" "$1"
  else
    wget --quiet --tries=3 --output-document="$partial" "$1"
  fi || {
    rm -f "$partial"
    die "cannot download ${3##*/} with curl or wget; check the network, or put it in PATH yourself"
  }
  if [[ $(sha256sum <"$partial") != "$2 "* ]]; then
    rm -f "$partial"
    die "the download of ${3##*/} does not match its checksum, so it was discarded; try again, or put it in PATH"
  fi
  chmod +x "$partial"
  mv "$partial" "$3"
}

# Prints the path of micromamba, mamba or conda, fetching the first if there is none.
find_conda() {
  local tool own=$cache/micromamba-$micromamba_release/micromamba
  local releases=${ABLATE_MICROMAMBA_RELEASES:-https://github.com/mamba-org/micromamba-releases/releases/download}
  for tool in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    type -P "$tool" && return
  done
  if [[ ! -x $own ]]; then
    say "fetching micromamba $micromamba_release"
    fetch_program "$releases/$micromamba_release/micromamba-linux-64" "$micromamba_sha256" "$own"
  fi
  echo "$own"
}

# conda_environment NAME FILE: prints the folder that holds FILE's packages. Other pins give another folder.
conda_environment() (
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^ *- *\([^ #]*\).*/\1/p' "$2")
  folder=$cache/$1-$(sha256sum <<<"${packages[*]}" | cut -c1-10)
  lock "${folder##*/}"
  if [[ ! -f $folder/.complete ]]; then
    conda=$(find_conda)
    if [[ $conda == "$cache"/* ]]; then export MAMBA_ROOT_PREFIX=${conda%/*}; fi
    say "installing $2 into $folder"
    rm -rf "$folder"
    "$conda" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}" >&2
    touch "$folder/.complete"
  fi
  echo "$folder"
)

pip_install() { PIP_USER=0 "$1" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2; }

# python_environment NAME: prints the Python of a virtual environment that has requirements/NAME.txt.
python_environment() (
  folder=$cache/$1
  lock "$1"
  # The conda environment that it was made from may be gone. Its packages can stay.
  if [[ ! -x $folder/bin/python || ! -x $folder/bin/pip ]]; then
    rm -f "$folder"/bin/python* "$folder/.requirements"
    "$prefix/bin/python" -m venv "$folder" >&2
  fi
  wanted=$(cat requirements/*.txt | sha256sum)
  if [[ ! -f $folder/.requirements || $(<"$folder/.requirements") != "$wanted" ]]; then
    say "installing requirements/$1.txt into $folder"
    pip_install "$folder/bin/python" --requirement "requirements/$1.txt"
    echo "$wanted" >"$folder/.requirements"
  fi
  echo "$folder/bin/python"
)

# index_forbids PACKAGE: only its debug log tells pip's "403 Forbidden" from a timeout or a lack of fitting wheels.
index_forbids() {
  local log
  ! log=$("$prefix/bin/python" -m pip index versions -vv "$1" 2>&1) && [[ $log == *"403 Client Error"* ]]
}

# install_plugin KIND WHEEL VERSION: puts it where ablate looks for it.
install_plugin() (
  folder=$cache/plugins/$1
  lock "plugin-$1"
  if [[ ! -d $folder/${2//-/_}-$3.dist-info ]]; then
    say "installing $2 $3 into $folder"
    rm -rf "$folder.new"
    PIP_REQUIRE_VIRTUALENV=0 pip_install "$prefix/bin/python" --root-user-action=ignore --no-deps \
      --target "$folder.new" "$2==$3"
    rm -rf "$folder"
    mv "$folder.new" "$folder"
  fi
)
