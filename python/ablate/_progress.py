"""Shows the program's log and bars: as one output that changes in a notebook, and otherwise as lines."""

import html
import shutil
import sys
import time
from typing import Any

Bar = dict[str, Any]  # label, share and detail


class Progress:
    """Shows only warnings."""

    def add_line(self, line: str) -> None:
        if line.startswith("warning: "):
            print(line, file=sys.stderr, flush=True)

    def set_bars(self, bars: list[Bar]) -> None: ...
    def show_output(self, text: str) -> None: ...
    def refresh(self) -> None: ...
    def close(self) -> None: ...


def _bar_text(bar: Bar) -> str:
    return f"{bar['label']:<24} [{'#' * int(20 * bar['share']):-<20}] {bar['share']:4.0%}  {bar['detail']}"


class _Terminal(Progress):
    SECONDS_BETWEEN_LINES = 15

    def __init__(self) -> None:
        self.bars: list[Bar] = []
        self.drawn = 0
        self.shown_at = time.monotonic()

    def _print(self, text: str) -> None:
        """The bars are drawn again below it."""
        erase = f"\x1b[{self.drawn}F\x1b[J" if self.drawn else ""
        width = shutil.get_terminal_size().columns - 1
        bars = [_bar_text(bar)[:width] + "\n" for bar in self.bars if sys.stderr.isatty()]
        self.drawn = len(bars)
        print(erase, text, *bars, sep="", end="", file=sys.stderr, flush=True)

    def add_line(self, line: str) -> None:
        self._print(line + "\n")

    def set_bars(self, bars: list[Bar]) -> None:
        self.bars = bars
        if sys.stderr.isatty():
            self._print("")
        elif time.monotonic() - self.shown_at >= self.SECONDS_BETWEEN_LINES:
            self.shown_at = time.monotonic()
            self._print("".join(_bar_text(bar) + "\n" for bar in bars))

    def show_output(self, text: str) -> None:
        self.close()
        print(text, end="", flush=True)

    def close(self) -> None:
        self.set_bars([])


def _pre(lines: list[str]) -> str:
    # The classes keep MathJax from setting what stands between dollar signs.
    text = html.escape("\n".join(lines))
    return f'<pre class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">{text}</pre>' if lines else ""


class _Notebook(Progress):
    RECENT_LINES = 8
    MOST_LINES = 2000
    SECONDS_BETWEEN_UPDATES = 0.25

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self.bars: list[Bar] = []
        self.output: list[str] = []
        self.handle: Any = None
        self.has_changed = False
        self.shown_at = 0.0

    def add_line(self, line: str) -> None:
        (self.warnings if line.startswith("warning: ") else self.lines).append(line)
        del self.lines[: -self.MOST_LINES]
        self.has_changed = True

    def set_bars(self, bars: list[Bar]) -> None:
        self.has_changed |= bars != self.bars
        self.bars = bars

    def show_output(self, text: str) -> None:
        self.output = text.splitlines()

    def refresh(self) -> None:
        if not self.has_changed or time.monotonic() - self.shown_at < self.SECONDS_BETWEEN_UPDATES:
            return
        bars = "".join(
            f'<div><progress value="{bar["share"]:.3f}"></progress> {html.escape(bar["label"])} &nbsp; '
            f"{html.escape(bar['detail'])}</div>"
            for bar in self.bars
        )
        lines = self.warnings + self.lines[-self.RECENT_LINES :]
        self._show(_pre(lines) + bars, lines + [_bar_text(bar) for bar in self.bars])

    def close(self) -> None:
        earlier = self.lines if self.output else self.lines[: -self.RECENT_LINES]
        shown = self.warnings + self.lines[len(earlier) :] + self.output
        log = f"<details><summary>Log</summary>{_pre(earlier)}</details>" if earlier else ""
        if self.handle or shown:
            self._show(log + _pre(shown), shown)

    def _show(self, page: str, lines: list[str]) -> None:
        from IPython.display import display

        forms = {"text/html": f"<div>{page}</div>", "text/plain": "\n".join(lines)}
        if self.handle:
            self.handle.update(forms, raw=True)
        else:
            self.handle = display(forms, raw=True, display_id=True)
        self.has_changed, self.shown_at = False, time.monotonic()


def shell() -> Any:
    """IPython's, if this is one."""
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def open_progress(quiet: bool) -> Progress:
    if quiet:
        return Progress()
    return _Notebook() if hasattr(shell(), "kernel") else _Terminal()
