"""The fixed cost of one profile."""

from collections.abc import Iterator

from ..measure import HOTLENS, PERF, race
from ..table import Row, against


def rows() -> Iterator[Row]:
    ours, record, report = race([HOTLENS, "--", "true"], [PERF, "record", "-o", "perf.data", "true"],
                                [PERF, "report", "--stdio", "-i", "perf.data"])
    yield against("`hotlens -- true`", ours.seconds, "`perf record` and `report`", record.seconds + report.seconds, 10)
