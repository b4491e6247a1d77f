# shellcheck shell=bash
# Mounts and unmounts a data disk on a worker.
set -eu
PATH=$PATH:/usr/sbin:/sbin

die() {
  echo "$1" >&2
  exit 1
}

# A damaged file system has no signature either, so blank means zeros, as on a new disk: at both ends, and over the
# first spare superblock of ext4.
is_blank() {
  local size span=$((160 << 20))
  size=$(sudo blockdev --getsize64 "$1" 2>/dev/null) || size=$(stat -Lc %s "$1")
  ((span <= size)) || span=$size
  ((size > 0)) && sudo cmp -s -n "$span" "$1" /dev/zero && sudo cmp -s -n "$span" -i $((size - span)):0 "$1" /dev/zero
}

# attach DEVICE FOLDER ro|rw
attach() {
  local device=$1 folder=$2 options=$3 type is_new=0
  if mountpoint -q "$folder"; then return; fi
  until [[ -e $device ]]; do
    ((SECONDS < 60)) || die "$device has not appeared"
    sleep 0.5
  done
  type=$(sudo blkid -p -o value -s TYPE "$device") || true
  if [[ -z $type ]]; then
    is_blank "$device" ||
      die "$device is not blank, and has no file system at its start, so it is left as it is. If it has partitions, \
mount one with \`ablate tpu ssh\`"
    [[ $options == rw ]] || die "it is blank and read-only; attach it read-write to one machine, and fill it first"
    sudo mkfs.ext4 -q -m 0 "$device"
    echo "formatted the blank disk as ext4"
    is_new=1
  fi
  # A journal cannot be replayed on a read-only disk.
  [[ $options == rw || $type != ext[34] ]] || options+=,noload
  sudo mkdir -p "$folder"
  sudo mount -o "$options" "$device" "$folder"
  ((!is_new)) || sudo chmod 1777 "$folder"
}

# detach FOLDER
detach() {
  if mountpoint -q "$1"; then sudo umount "$1" || die "stop what uses $1, and try again"; fi
}

"$@"
