"""How fast other tools' text files of zones and gauges are read. The files are generated."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..measure import HOTLENS, race
from ..table import Row, size

LEAST_BYTES_PER_SECOND = 200e6


def chrome_line(i: int) -> str:
    depth = i % 4
    return (f'{"" if i else "["}{{"pid":7,"tid":{i // 4 % 5},"ts":{10**10 + i // 4 * 100 + depth}.125,"ph":"X",'
            f'"cat":"v8","name":"V8.Phase{i % 97}","dur":{90 - 20 * depth - i % 7},"args":{{"size":{i}}}}},')


def mesa_line(i: int) -> str:
    inner = 8 + i // 6 % 5 * 2
    return f"{i} {(2, inner, inner + 1, 3, 30, 31)[i % 6]} {16 * 10**17 + i * 1000 + i * i % 900}"


def radeontop_line(i: int) -> str:
    blocks = ", ".join(f"{block} {(i + 7 * k) % 121 / 1.2:.2f}%"
                       for k, block in enumerate("gpu ee vgt ta sx sh spi sc pa db cb".split()))
    return f"{16 * 10**8 + i}.{i % 999}: bus 03, {blocks}, vram 4.95% 200.91mb, sclk 32.36% 0.340ghz"


def speed_row(name: str, line: Callable[[int], str], count: int, has_target: bool = True) -> Row:
    path = Path(f"{line.__name__}.txt")
    with path.open("w") as out:
        out.writelines(line(i) + "\n" for i in range(count))
    cost, = race([HOTLENS, "report", path, "--table", "all"])
    speed = path.stat().st_size / cost.seconds
    return Row(f"Report of {size(path.stat().st_size)} of {name}", f"{size(speed)}/s, in {size(cost.peak_bytes)}",
               target=f"{size(LEAST_BYTES_PER_SECOND)}/s" if has_target else "",
               met=speed >= LEAST_BYTES_PER_SECOND if has_target else None)


def rows() -> Iterator[Row]:
    yield speed_row("Chrome trace JSON", chrome_line, 1_000_000)
    yield speed_row("MesaTracer events", mesa_line, 3_000_000)
    yield speed_row("radeontop lines, a day's worth", radeontop_line, 86_400, has_target=False)
