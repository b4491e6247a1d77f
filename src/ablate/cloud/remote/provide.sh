# shellcheck shell=bash
# provide PACKAGE: installs one of Ubuntu's packages, unless its program is there. Prints "installed" if it did.
is_there() {
  case $1 in
    python3-pip) python3 -m pip --version &>/dev/null ;;
    *) [[ -x $(type -P "${1%.io}") ]] ;;
  esac
}

# A new machine updates itself, and holds the lock meanwhile. One with no way out must find that out soon.
apt_get() {
  sudo -n DEBIAN_FRONTEND=noninteractive apt-get --yes -qq --no-install-recommends -o DPkg::Lock::Timeout=300 \
    -o Acquire::http::Timeout=10 -o Acquire::Retries=0 "$@" </dev/null >/dev/null
}

is_there "$1" && exit
for _ in 1 2 3; do
  apt_get update && break
  sleep 5
done
apt_get install "$1" && echo installed
