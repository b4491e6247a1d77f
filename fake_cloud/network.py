"""Google's client, gcloud and libtpu look for a metadata server on their own, so the fake allows only loopback."""

import fcntl
import socket
import struct

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def raise_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
