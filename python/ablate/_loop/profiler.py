"""The time and memory of a loop's sections."""

import contextlib
import html
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from ablate._loop.devices import active_cuda, bytes_in

if TYPE_CHECKING:
    import pandas


@dataclass(eq=False)
class _Section:
    count: int = 0
    seconds: float = 0
    host_peak_bytes: int = 0
    gpu_peak_bytes: int = 0


# The peaks are the process's, so the sections of all profilers share them.
_lock = threading.RLock()
_open_sections: list[_Section] = []
_profilers: "weakref.WeakSet[Profiler]" = weakref.WeakSet()


def _take_peaks() -> None:
    """Gives the open sections the peaks since the last call, and starts those anew."""
    host = gpu = 0
    with contextlib.suppress(OSError):
        host, peak = bytes_in("/proc/self/status", "VmRSS", "VmHWM")
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        host = max(host, peak)
    if cuda := active_cuda():
        gpu = cuda.max_memory_allocated()
        cuda.reset_peak_memory_stats()
    for section in _open_sections:
        section.host_peak_bytes = max(section.host_peak_bytes, host)
        section.gpu_peak_bytes = max(section.gpu_peak_bytes, gpu)


def _settled_time() -> float:
    """A GPU's work would otherwise count for whichever section next waits for it."""
    if cuda := active_cuda():
        cuda.synchronize()
    return time.perf_counter()


def profiler_readings(since: float) -> dict[str, float]:
    """For a Tracker: of the profilers that were used after that time."""
    values: dict[str, float] = {}
    with _lock:
        for profiler in (profiler for profiler in _profilers if profiler._used_at >= since):
            for name, section in profiler._ended().items():
                values[f"time/{name}_seconds"] = section.seconds
                values[f"memory/{name}_host_peak_bytes"] = section.host_peak_bytes
                if section.gpu_peak_bytes:
                    values[f"memory/{name}_gpu_peak_bytes"] = section.gpu_peak_bytes
    return values


class Profiler:
    """Adds up the time of named sections, and finds the peak of memory in each. An open Tracker records both."""

    def __init__(self) -> None:
        self._sections: dict[str, _Section] = {}
        self._started_at = self._used_at = time.perf_counter()
        with _lock:
            _profilers.add(self)

    @contextlib.contextmanager
    def section(self, name: str) -> Iterator[None]:
        """For `with`, or as a decorator. Sections may nest. It resets the peaks that Linux and PyTorch keep."""
        with _lock:
            section = self._sections.setdefault(name, _Section())
            _take_peaks()
            _open_sections.append(section)
        start = _settled_time()
        try:
            yield
        finally:
            self._used_at = end = _settled_time()
            with _lock:
                _take_peaks()
                _open_sections.remove(section)
                section.count += 1
                section.seconds += end - start

    def _ended(self) -> dict[str, _Section]:
        with _lock:
            return {name: section for name, section in self._sections.items() if section.count}

    @property
    def table(self) -> "pandas.DataFrame":
        """A row for each section: its count, its seconds in all, and the peaks of host and GPU memory in bytes."""
        import pandas

        rows = [{"section": name, **asdict(section)} for name, section in self._ended().items()]
        return pandas.DataFrame(rows, columns=["section", *asdict(_Section())])

    def __repr__(self) -> str:
        elapsed = self._used_at - self._started_at
        rows = [["section", "count", "mean", "total", "of elapsed", "host peak", "GPU peak"]]
        for name, section in self._ended().items():
            times = [f"{1000 * section.seconds / section.count:.3f} ms", f"{section.seconds:.3f} s"]
            peaks = [
                f"{peak / 1e6:,.0f} MB" if peak else "" for peak in (section.host_peak_bytes, section.gpu_peak_bytes)
            ]
            rows.append([name, str(section.count), *times, f"{section.seconds / elapsed:.0%}", *peaks])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip() for name, *rest in rows)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
