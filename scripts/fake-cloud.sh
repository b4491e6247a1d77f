# shellcheck shell=bash
# ./dev fake-cloud [COMMAND...]: runs it, or a shell, in the caller's folder, with no network but loopback.
caller=$PWD callers_path=$PATH
source "$(dirname "$0")/common.sh"

build ablate
python=$(python_environment test)
unshare --map-root-user --net true || die "the fake cloud needs user namespaces, which this machine does not allow"
root=$PWD
cd "$caller"
PATH=$callers_path PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} \
  exec unshare --map-root-user --net "$python" -m fake_cloud "$@"
