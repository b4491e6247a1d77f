# shellcheck shell=bash disable=SC2154
# Deletes this TPU when its time is up, its job has ended, or it stands idle. It runs as root on each worker, at each
# boot. The lines above set url, login, folder, allowed, keeps, idle and grace.
state=/var/lib/ablate

metadata() {
  curl -fsS --noproxy '*' --max-time 10 -H 'Metadata-Flavor: Google' \
    "http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1/instance/$1"
}

# call METHOD URL: prints the HTTP status. The token stays off the command line.
call() {
  metadata service-accounts/default/token |
    sed -n 's/.*"access_token" *: *"\([^"]*\)".*/Authorization: Bearer \1/p' |
    curl -sS --max-time 30 -A ablate-watchdog -o /dev/null -w '%{http_code}' -X "$1" -H @- "$2"
}

has_job() {
  local alive
  for alive in "$home"/.ablate/jobs/*/alive; do
    [[ -f $alive ]] && ! flock --nonblock --shared 9 9<"$alive" && return 0
  done
  return 1
}

# A package or a plugin that is still arriving counts, as does a job.
is_in_use() {
  has_job ||
    [[ -n $(find "$home/.ablate" "$home/.cache/ablate/plugins" -newerct "@$((used + 1))" -print -quit 2>/dev/null) ]]
}

watch() {
  local deadline=0 used now home new_deadline new_keeps worker='' status='' reason='' limit pause=5
  local probe=${url%/*}/ablate-probe-$RANDOM$RANDOM
  ((allowed)) && deadline=$(($(<"$state/first-boot") + allowed))
  used=$(date +%s)
  until [[ $reason ]]; do
    if [[ $status != 200 ]]; then
      status=$(call GET "${url%%\?*}")
      # To be told that a made-up name is missing, it needs the right to delete.
      [[ $status != 200 ]] || status=$(call DELETE "$probe" | sed s/404/200/)
      echo "$status" >"$state/status"
    fi
    # Only worker 0 knows when all are done. A single VM has no number.
    [[ $worker ]] || worker=$(metadata attributes/agent-worker-number 2>/dev/null)
    home=$(getent passwd "$login" | cut -d: -f6)
    if [[ -f $home/$folder/terms ]] && read -r _ new_deadline new_keeps <"$home/$folder/terms" &&
      [[ "$new_deadline $new_keeps" =~ ^[0-9]+\ [01]$ ]]; then
      deadline=$new_deadline keeps=$new_keeps
    fi
    now=$(date +%s)
    is_in_use && used=$now
    limit=$idle
    [[ $home/$folder/ended -nt $home/$folder/terms ]] && limit=$grace
    if ((deadline && now >= deadline)); then
      reason="its budget is spent"
    elif ((!keeps && now - used > limit)) && [[ ${worker:-0} == 0 ]]; then
      reason="it has had no work for $limit s"
    else
      ((idle < 300 || (deadline && deadline - now < 60))) && pause=0.5
      sleep "$pause"
    fi
  done
  echo "deleting this TPU, since $reason"
  # Only the machine's end proves that the deletion worked.
  while :; do
    echo "HTTP status $(call DELETE "$url")"
    sleep "$pause"
  done
}

mkdir -p "$state"
[[ -s $state/first-boot ]] || date +%s >"$state/first-boot"
{
  declare -p state url login folder allowed keeps idle grace
  declare -f metadata call has_job is_in_use watch
  echo watch
} >"$state/watchdog"
# The start-up script itself must return. systemd starts the watchdog again if it is killed for memory.
if ! [[ -d /run/systemd/system ]] ||
  ! systemd-run --unit ablate-watchdog --property Restart=always /bin/bash "$state/watchdog"; then
  setsid bash "$state/watchdog" >>"$state/log" 2>&1 </dev/null &
fi
