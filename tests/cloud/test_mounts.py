"""Real blkid and mkfs on disk images. A sandbox may not mount, so `mount` only records what it is asked."""

import subprocess

import pytest
from helpers import ZONE, install, rent, tool

MEGABYTE = 1 << 20


@pytest.fixture
def disk(laptop, cloud):
    install(cloud, "mount", '#!/bin/sh\necho "$@" >>/tmp/mounted\n')
    install(cloud, "mountpoint", '#!/bin/sh\ngrep -qs "$2$" /tmp/mounted\n')
    install(cloud, "umount", "#!/bin/sh\n[ ! -e /tmp/busy ] && rm /tmp/mounted\n")
    laptop.run("disk", "create", "d1", "--size", 10)
    return cloud.disk_file(ZONE, "d1")


def test_a_blank_disk_is_formatted_once(laptop, cloud, disk):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    mounted = worker.root / "tmp/mounted"
    laptop.run("disk", "attach", "d1", "--dry-run")
    assert not any(disk.read_bytes())
    assert "formatted" in laptop.run("disk", "attach", "d1").stderr
    assert b'TYPE="ext4"' in subprocess.check_output([tool("blkid"), "-p", disk])
    formatted = disk.read_bytes()
    laptop.run("disk", "attach", "d1")
    assert mounted.read_text() == "-o rw /dev/disk/by-id/google-persistent-disk-1 /mnt/disks/d1\n"

    (worker.root / "tmp/busy").touch()
    assert "stop what uses /mnt/disks/d1" in laptop.run("disk", "detach", "d1", status=1).stderr
    assert cloud.tpus["n1"].disks
    (worker.root / "tmp/busy").unlink()
    laptop.run("disk", "detach", "d1")
    assert not mounted.exists() and not cloud.tpus["n1"].disks
    laptop.run("disk", "attach", "d1", "--read-only")
    assert mounted.read_text().startswith("-o ro,noload ")
    assert disk.read_bytes() == formatted


def test_a_disk_that_holds_anything_is_never_formatted(laptop, cloud, disk):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    blank = disk.read_bytes()
    subprocess.run([tool("mkfs.ext2"), "-q", disk], check=True)
    healthy = disk.read_bytes()
    partitions = bytes(446) + bytes.fromhex("00000200 83000000 00080000 00100000") + bytes(48) + b"\x55\xaa"
    for content, status in [
        (bytes(MEGABYTE) + healthy[MEGABYTE:], 1),  # its superblock is lost
        (partitions + blank[512:], 1),
        (blank[:-1] + b"x", 1),
        (healthy, 0),
    ]:
        disk.write_bytes(content)
        assert ("left as it is" in laptop.run("disk", "attach", "d1", status=status).stderr) == bool(status)
        assert (worker.root / "tmp/mounted").exists() != bool(status)
        assert disk.read_bytes() == content
