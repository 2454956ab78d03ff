"""Lays counts out as lwpf, lwpf2 and lwpf3 print them. `regions` maps a name to the values of 64 cores."""

COLOURS_2 = {".": 30, "K": 32, "M": 33, "G": 31}
COLOURS_3 = {".": 0, "K": 34, "M": 36, "G": 32, "T": 33, "P": 35}


def even(*values):
    return [values] * 64


def row(*cells):
    return "|" + "|".join(cells) + "|\n"


def spread(rows):
    """The mean, least and most of each column."""
    return [(sum(column) // 64, min(column), max(column)) for column in zip(*rows)]


def number(value, width, limit, colours=None):
    power = 0
    while value > limit * 1000**power:
        power += 1
    suffix = ".KMGTP"[power]
    if colours:
        suffix = f"\x1b[{colours[suffix]}m{suffix.replace('T', 'G').replace('P', 'G')}\x1b[0m"
    return f"{(value + 1000**power // 2) // 1000**power:{width - 1}d}{suffix}"


def lwpf(regions, unit="md"):
    largest = [max(column) for column in zip(*(core for rows in regions.values() for core in rows))]
    powers = [sum(value > 10**limit for limit in (6, 9, 12, 15)) for value in largest]
    titles = [f"{name}(avg/max/min)({'1KMGT'[power]})" for name, power in zip(("rpcc", "pcr0", "pcr1", "pcr2"), powers)]
    text = f"counter staticists for {unit}\n" + row("kernel".rjust(16), *(title.rjust(21) for title in titles))
    text += "+" + "-" * 16 + ("+" + "-" * 21) * 4 + "+\n"
    for name, rows in regions.items():
        cells = ["".join(f"{value // 1000**power:7d}" for value in (mean, most, least))
                 for (mean, least, most), power in zip(spread(rows), powers)]
        text += row(name.rjust(16), *cells)
    return text


def lwpf2_summary(events, regions, unit="md", width=5, colours=COLOURS_2):
    text = f"LWPF kernel summary for unit {unit}:\n"
    text += row("KERNEL".center(12), *(title.center(3 * width + 2) for title in ("TC", *events)))
    text += row(" " * 12, *(word.center(width) for word in ("avg", "min", "max") * 4))
    text += row("-" * 12 + ("+" + "-" * width) * 12)
    limit = 10**4 if width == 5 else 10**6
    for name, rows in regions.items():
        text += row(name.center(12), *(number(value, width, limit, colours) for value in sum(spread(rows), ())))
    return text


def lwpf2_details(events, regions, unit="md", colours=COLOURS_2):
    text = f"LWPF kernel details for unit {unit}:\n"
    text += row("KERNEL".center(12), " PE ", *(title.center(16) for title in ("TC", *events)))
    for name, rows in regions.items():
        text += row("-" * 12 + "+----" + ("+" + "-" * 16) * 4)
        for core, values in enumerate(rows):
            as_int = [(value + 2**31) % 2**32 - 2**31 for value in values]
            cells = [number(value, 16, 10**14, colours) for value in as_int]
            text += row(("" if core else name).center(12), f"{core:4d}", *cells)
    return text


def wrapped(name):
    lines = [""]
    for word in name.split("_"):
        if lines[-1] and len(lines[-1]) + 1 + len(word) >= 17:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


def lwpf3(events, regions, unit="md", details=False, colours=COLOURS_3):
    def name_cell(name):
        first, *others = wrapped(name)
        return (first + "......" * bool(others))[:17].center(17)

    rule = "+" + ("-" * 17 + "+") * (len(events) + 1) + "\n"
    titles = [["", *lines, ""] if len(lines) == 1 else [*lines, ""] for lines in map(wrapped, ("KERNEL", *events))]
    text = f"summary: {unit} 0x4ff0a1c000\nLWPF kernel summary for unit {unit}\n" + rule
    text += "".join(row(*(title[line].center(17) for title in titles)) for line in range(3)) + rule
    for name, rows in regions.items():
        if details:
            for core, values in enumerate(rows):
                text += row(name_cell(f"{name}{core}"), *(number(value, 17, 10**10 - 1, colours) for value in values))
            text += rule
        else:
            text += row(name_cell(name), *(number(value, 5, 9999, colours) for value in sum(spread(rows), ())))
    return text
