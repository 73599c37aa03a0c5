"""Slow links for a kernel without netem: python wire.py SECONDS [HOST ...]

For each host it makes two TAP devices, and copies frames between them until its input closes.
What the host sends is held back.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000  # from linux/if_tun.h


def _tap(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return device


def _send(device: int, frame: bytes) -> None:
    with suppress(OSError):  # the link is down
        os.write(device, frame)


def carry(seconds: float, hosts: list[str]) -> None:
    outward = {_tap(f"{host}-end"): _tap(host) for host in hosts}
    inward, held = {port: end for end, port in outward.items()}, deque()
    print("ready", flush=True)
    while True:
        wait = max(0, held[0][0] - time.monotonic()) if held else None
        for device in select.select([0, *outward, *inward], [], [], wait)[0]:
            if not (frame := os.read(device, 1 << 16)):
                return
            if device in outward:
                held.append((time.monotonic() + seconds, outward[device], frame))
            else:
                _send(inward[device], frame)
        while held and held[0][0] <= time.monotonic():
            _send(*held.popleft()[1:])


if __name__ == "__main__":
    carry(float(sys.argv[1]), sys.argv[2:])
