"""The benchmark's table. Each row is printed as it arrives; then come means and failures."""

from statistics import geometric_mean

FORMATS = {
    "us": "{:.1f}",
    "/floor": "{:.2f}",
    "peer/": "{:.2f}",
    "gain": "{:.2f}",
    "kernels": "{:.0f}",
    "ms": "{:.0f}",
}


def _time(row, name):
    entry = row["entries"].get(name, {})
    return entry.get("us") if entry.get("status") == "ok" else None


def _cell(row, name, measure):
    entry, own = row["entries"].get(name, {}), _time(row, name)
    peers = [_time(row, other) for other in row["entries"] if not other.startswith("kopt")]
    if measure == "us":
        return own or {"ok": "ok", "wrong": "WRONG"}.get(entry.get("status"), entry.get("status"))
    if measure == "/floor":
        return own and own / row["floor_us"]
    if measure == "gain":
        default = _time(row, name.partition("+")[0])
        return default / own if own and default else None
    if measure == "peer/":
        return min(filter(None, peers)) / own if own and any(peers) else None
    return entry.get({"kernels": "kernels", "ms": "compile_ms"}[measure])


class Table:
    def __init__(self, names):
        has_peers = any(not name.startswith("kopt") for name in names)
        ours = [measure for measure in FORMATS if has_peers or measure != "peer/"]
        self.columns = [
            (name, measure)
            for name in names
            for measure in (ours if name.startswith("kopt:") else ["us"])
            if measure not in (("kernels", "ms") if "+" in name else ("gain",))
        ]
        self.titles = [name if measure == "us" else measure for name, measure in self.columns]
        self.rows = []
        self._line("microseconds", "floor", self.titles)

    def _line(self, name, floor, cells):
        texts = [
            (
                cell if isinstance(cell, str) else FORMATS[measure].format(cell) if cell else ""
            ).rjust(max(len(title), 9 if measure == "us" else 5))
            for cell, title, (_, measure) in zip(cells, self.titles, self.columns)
        ]
        print(f"{name:<21}{floor:>8}", *texts, flush=True)

    def add(self, row):
        self.rows.append(row)
        floor = f"{row['floor_us']:.1f}" if "floor_us" in row else ""
        name = f"{row['name']} {row['share']}".removesuffix(" 1")
        self._line(name, floor, [_cell(row, *column) for column in self.columns])

    def _means(self, title, rows):
        cells = []
        for name, measure in self.columns:
            found = [_cell(row, name, "/floor" if measure == "us" else measure) for row in rows]
            count, mean = sum(map(bool, found)), any(found) and geometric_mean(filter(None, found))
            if measure == "us":
                mean = mean and f"{mean:.2f}" + f" ({count})" * (count < len(rows))
            cells.append(None if measure in ("/floor", "kernels") else mean)
        self._line(title, "", cells)

    def finish(self):
        print("\nGeometric means of time / floor, and in brackets over how many, if not all")
        for group in dict.fromkeys(row["group"] for row in self.rows):
            self._means(group, [row for row in self.rows if row["group"] == group])
        for share in dict.fromkeys(row["share"] for row in self.rows):
            rows = [row for row in self.rows if row["share"] == share]
            self._means(f"all {share}".removesuffix(" 1"), rows)
        if measured := [row for row in self.rows if "device" in row]:
            peaks = sorted({row["flop_rate"] for row in measured if "flop_rate" in row})
            rates = [f"{measured[0]['copy_rate'] / 1e9:.0f} GB/s"]
            print(
                f"{measured[0]['device']}:",
                ", ".join(rates + [f"{p / 1e12:.3g} TFLOP/s" for p in peaks]),
            )
        for row in self.rows:
            for name, entry in row["entries"].items():
                for kernel in entry.get("tuned", ()):
                    if 0 < 1.07 * kernel["seconds"] < kernel["default_seconds"]:
                        gain = kernel["default_seconds"] / kernel["seconds"]
                        print(f"{row['name']}, {name}: {gain:.2f}x by", end=" ")
                        print(f"--schedule='{kernel['number']}={kernel['schedule']}'")
                if entry["status"] != "ok":
                    took = f" ({entry['us']:.1f} us)" if "us" in entry else ""
                    print(
                        f"{row['name']}, {name}: {entry['status']}{took}: {entry['message'][:200]}"
                    )
