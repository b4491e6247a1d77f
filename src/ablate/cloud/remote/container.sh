# shellcheck shell=bash disable=SC2016
# Our container on a worker.
set -eu
name=ablate

die() {
  echo "$1" >&2
  exit 1
}

inspect() { docker container inspect --format "$1" "$name" 2>/dev/null; }

require_container() { inspect '{{.Id}}' >/dev/null || die "there is no container; \`ablate tpu create --image IMAGE\` starts one"; }

# The group counts from the next connection on.
join_group() {
  docker version >/dev/null 2>&1 || sudo usermod -aG docker "$(id -un)"
}

# pull IMAGE: reads Docker's config.json, which may hold a token, and prints 1 if the image has our package.
pull() {
  DOCKER_CONFIG=$(mktemp -d)
  export DOCKER_CONFIG
  trap 'rm -rf "$DOCKER_CONFIG"' EXIT
  cat >"$DOCKER_CONFIG/config.json"
  docker pull --quiet "$1" >&2
  docker image inspect --format '{{index .Config.Labels "ablate.package"}}' "$1"
}

# start IMAGE PACKAGE_FOLDER API_PORT TENSORBOARD_PORT: reads exports. The folder is empty if the image has its own.
start() {
  local flags=() folder id
  eval "$(cat)"
  id=$(docker image inspect --format '{{.Id}}' "$1")
  if [[ $(inspect '{{.Image}}') == "$id" ]]; then
    docker start "$name" >/dev/null
    return
  fi
  if inspect '{{.Id}}' >/dev/null; then
    [[ $(inspect '{{index .Config.Labels "ablate.container"}}') == 1 ]] ||
      die "a container named $name is there that ablate did not start; remove or rename it"
    docker rm --force "$name" >/dev/null
  fi
  for folder in src models logs; do
    mkdir -p "$HOME/ablate/$folder"
    flags+=(--volume "$HOME/ablate/$folder:/workspace/$folder")
  done
  [[ -z $2 ]] || flags+=(--volume "$HOME/$2:/opt/ablate:ro")
  # libtpu needs the device files, locked memory, and the host's network to find the rest of its slice. Both servers
  # listen on loopback alone. Python's caches would belong to root, and `scrap` could not remove them.
  docker run --detach --name "$name" --label ablate.container=1 --restart unless-stopped --init \
    --privileged --ulimit memlock=-1:-1 --network host --ipc host \
    "${flags[@]}" --volume /mnt/disks:/mnt/disks:rslave --workdir /workspace/src \
    --env PJRT_DEVICE=TPU --env PYTHONDONTWRITEBYTECODE=1 --env ABLATE_SERVE_TOKEN --entrypoint sh "$1" -c '
      command -v tensorboard || python3 -m pip install --quiet tensorboard
      command -v tensorboard && set -- "$@" --tensorboard || shift 2
      exec /opt/ablate/bin/ablate serve /workspace/logs "$@"' \
    sh --tensorboard-port "$4" --port "$3" >/dev/null
}

restart() {
  require_container
  docker restart "$name" >/dev/null
}

# enter NAMES COMMAND...: `docker exec` passes no signal on, so the command's processes are found by a variable.
enter() {
  local flags=() variable
  require_container
  export ABLATE_COMMAND=$$-$RANDOM
  for variable in $1 ABLATE_COMMAND ABLATE_WORKER ABLATE_WORKERS PYTHONUNBUFFERED; do flags+=(--env "$variable"); done
  shift
  trap stop TERM HUP INT
  docker exec --interactive "${flags[@]}" "$name" sh -c 'PATH=$PATH:/opt/ablate/bin; exec "$@"' sh "$@" <&0 &
  wait $!
}

stop() {
  trap '' TERM HUP INT PIPE
  env -u ABLATE_COMMAND docker exec "$name" sh -c '
    marked() { grep -lxz "ABLATE_COMMAND=$1" /proc/[0-9]*/environ | cut -d/ -f3; }
    kill $(marked "$1")
    for second in 1 2 3 4 5 6 7 8 9 10; do [ -n "$(marked "$1")" ] || exit 0; sleep 1; done
    kill -9 $(marked "$1")' sh "$ABLATE_COMMAND" 2>/dev/null
  exit 143
}

"$@"
