# shellcheck shell=bash
# A worker's queue of jobs. No daemon runs it: each job is a process group that holds a lock on its `alive` file, and
# starts when the locks of the jobs before it are free. The kernel frees a lock however its holder ends.
set -u
shopt -s nullglob
queue=$HOME/.ablate/jobs

is_alive() { [[ -e $1/alive ]] && ! flock --nonblock --shared "$1/alive" true; }

# put FILE TEXT
put() { printf %s "$2" >"$1.new" && mv "$1.new" "$1"; }

# Prints a job's folder as fields that each end in a null. See record_from in jobs.cpp.
describe() {
  local is_alive=0 file text
  [[ -e $1/group ]] || return 0
  is_alive "$1" && is_alive=1
  printf '%s\0' "${1##*/}" "$is_alive" "$(stat -c %s "$1/log")"
  for file in submitted started ended status cancelled command; do
    text=
    [[ ! -e $1/$file ]] || text=$(<"$1/$file")
    printf '%s\0' "$text"
  done
}

# The job's own process. It has submit's variables, and its lock on descriptor 9.
work() {
  local lock status outcome
  exec 8>&-
  # A cancelled job's command may still write a checkpoint, so we stay for it.
  trap : TERM
  for lock in "${earlier[@]}"; do
    flock --shared "$lock"
    exec {lock}<&-
    [[ ! -e $job/cancelled ]] || return
  done
  put "$job/started" "$EPOCHSECONDS"
  SECONDS=0
  (export PYTHONUNBUFFERED=1 && eval "$exports" && mkdir -p -- "$folder" && cd -- "$folder" && exec -- "$@")
  status=$?
  put "$job/ended" "$EPOCHSECONDS"
  [[ ! -e $job/cancelled ]] || return
  put "$job/status" "$status"

  if [[ -n $address ]] && ((ABLATE_WORKER == first_worker || status != 0)); then
    outcome=succeeded
    ((status == 0)) || outcome="failed with exit status $status"
    (
      eval "$mail_exports"
      ablate job mail --subject="ablate: job $name on $tpu $outcome" --body="Job $name $outcome after $SECONDS s on \
worker $ABLATE_WORKER of $tpu. The TPU bills until it is deleted.

ablate job logs $name --tpu $tpu" -- "$address"
    )
  fi
  # A server that the command left running shares the lock, and must not hold up the queue.
  flock --unlock 9
}

# submit NAME FOLDER SHOWN ADDRESS TPU FIRST_WORKER COMMAND...
# Reads the command's exports and the mail's. Prints "kept" if the job is there already.
submit() {
  name=$1 folder=$2 address=$4 tpu=$5 first_worker=$6 job=$queue/$1 earlier=()
  local shown=$3 other lock
  shift 6
  # A connection that breaks half-way must not start a job with half of its variables.
  IFS= read -rd '' exports && IFS= read -rd '' mail_exports || exit
  mkdir -p "$queue" && exec 8>"$queue/.lock" && flock 8 || exit
  if is_alive "$job" || [[ -e $job/status && $(<"$job/status") == 0 ]]; then
    echo kept
    return
  fi
  rm -rf "$job"
  # By descriptor, since a name may be submitted again, behind this job.
  for other in "$queue"/*; do
    if is_alive "$other"; then exec {lock}<"$other/alive" && earlier+=("$lock"); fi
  done
  mkdir "$job" && put "$job/command" "$shown" && put "$job/submitted" "$(date +%s%N)" && : >"$job/log" || exit
  exec 9>"$job/alive" && flock 9 || exit
  set -m
  work "$@" </dev/null >>"$job/log" 2>&1 &
  put "$job/group" $!
}

list() {
  local job
  for job in "$queue"/*; do describe "$job"; done
}

# watch NAME SECONDS [OFFSET]: prints the log from OFFSET on, and then describes the job on standard error.
watch() {
  local job=$queue/$1
  if is_alive "$job" && (($2 > 0)); then
    flock --shared --wait "$2" "$job/alive" true &
    (($# < 3)) || tail --bytes=+$(($3 + 1)) --follow --sleep-interval=0.1 --pid=$! "$job/log" 2>/dev/null
    wait
  elif [[ $# == 3 && -e $job/log ]]; then
    tail --bytes=+$(($3 + 1)) "$job/log"
  fi
  { printf '\0' && describe "$job"; } >&2
}

# cancel NAME SECONDS_OF_GRACE
cancel() {
  local job=$queue/$1 group deadline=$((SECONDS + $2))
  is_alive "$job" && [[ ! -e $job/status ]] || return 0
  group=$(<"$job/group") || exit
  put "$job/cancelled" 1 || echo "the job will show as lost" >&2
  kill -TERM -- "-$group"
  while kill -0 -- "-$group" 2>/dev/null && ((SECONDS < deadline)); do sleep 0.1; done
  kill -KILL -- "-$group" 2>/dev/null
  flock --shared --wait "$2" "$job/alive" true && return
  echo "a process that has left the job's group is still running" >&2
  return 1
}

"$@"
