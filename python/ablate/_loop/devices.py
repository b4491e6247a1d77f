"""What the processor, the memory and the accelerators are doing. It imports no framework, and starts no device."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any


def bytes_in(file: str, *names: str) -> list[int]:
    """From a file of /proc that counts in kB; 0 for what it lacks."""
    text = Path(file).read_text(errors="replace")
    return [int(found[1]) * 1024 if (found := re.search(rf"^{name}:\s*(\d+)", text, re.M)) else 0 for name in names]


def active_cuda() -> Any:
    """torch.cuda, if the program has started it."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def _host() -> dict[str, float]:
    [resident] = bytes_in("/proc/self/status", "VmRSS")
    [available] = bytes_in("/proc/meminfo", "MemAvailable")
    return {"cpu_seconds": sum(os.times()[:4]), "host_memory_bytes": resident, "host_available_bytes": available}


def _nvidia() -> dict[str, float]:
    fields = {
        "utilization.gpu": ("busy", 0.01),
        "memory.used": ("used_bytes", 1 << 20),
        "memory.total": ("memory_bytes", 1 << 20),
        "power.draw": ("watts", 1),
        "temperature.gpu": ("celsius", 1),
    }
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1"):
        return {}
    command = ["nvidia-smi", f"--query-gpu=index,uuid,{','.join(fields)}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10, check=True)
    cards = [[cell.strip() for cell in line.split(",")] for line in listing.stdout.splitlines()]
    if visible:
        names = [name.strip() for name in visible.split(",") if name.strip()]
        cards = [card for name in names for card in cards if card[0] == name or card[1].startswith(name)]
    values = {}
    for number, card in enumerate(cards):
        for (name, unit), cell in zip(fields.values(), card[2:], strict=True):
            with contextlib.suppress(ValueError):  # [N/A]
                values[f"gpu{number}_{name}"] = float(cell) * unit
    return values


def _torch() -> dict[str, float]:
    cuda = active_cuda()
    return {f"gpu{i}_allocated_bytes": cuda.memory_allocated(i) for i in range(cuda.device_count() if cuda else 0)}


def _jax() -> dict[str, float]:
    # Asking for the devices would take them, and JAX has no public way to ask whether it has.
    bridge = sys.modules.get("jax._src.xla_bridge")
    values = {}
    for i, device in enumerate(bridge.local_devices() if bridge and bridge.backends_are_initialized() else []):
        if statistics := device.memory_stats():
            values[f"{device.platform}{i}_allocated_bytes"] = statistics["bytes_in_use"]
            values[f"{device.platform}{i}_memory_bytes"] = statistics["bytes_limit"]
    return values


def _torch_xla() -> dict[str, float]:
    xla = sys.modules.get("torch_xla")
    if not xla or not xla._XLAC._xla_runtime_is_initialized():
        return {}
    memory = sys.modules["torch_xla.core.xla_model"].get_memory_info()
    return {"tpu0_allocated_bytes": memory["bytes_used"], "tpu0_memory_bytes": memory["bytes_limit"]}


def device_metrics() -> dict[str, float]:
    """This process's processor time and memory, and the state of each accelerator that it can see.

    What cannot be read is left out. A Tracker records these by itself.
    """
    values: dict[str, float] = {}
    for read in (_host, _jax, _torch_xla, _torch, _nvidia):
        with contextlib.suppress(Exception):
            values |= read()
    return values
