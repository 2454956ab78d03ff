"""The rows of the benchmark's table."""

from collections.abc import Callable
from dataclasses import dataclass

HEADER = "| Work | hotlens | Peer | Ratio | Target | Met |\n|---|--:|---|--:|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    hotlens: str
    peer: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.1f}x"
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.work} | {self.hotlens} | {self.peer} | {ratio} | {self.target} | {met} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def against(work: str, ours: float, peer: str, theirs: float, target: float | None,
            unit: Callable[[float], str] = duration) -> Row:
    """A cost of which hotlens should have `target` times less than the peer."""
    ratio = theirs / ours
    return Row(work, unit(ours), f"{peer}: {unit(theirs)}", ratio, f"{target:g}x" if target else "",
               ratio >= target if target else None)
