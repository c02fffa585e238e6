"""Compares ks-histo with libkshark on seeded random ranges, moves and filters.

Usage: bin_trials.py TRIALS TRACE.dat...
"""

import json
import random
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

Row = dict[str, int | str | None]
GROUPINGS: list[list[str]] = [[], ["--by=cpu"], ["--by=task"]]


@dataclass
class Trial:
    """One query: the filter and options for ks-histo, and the commands for kshark-oracle."""

    filter: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def run_command(command: list[str], stdin: bytes = b"") -> bytes:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def query_libkshark(traces: list[str], commands: list[str]) -> list[list[Row]]:
    output = run_command(["kshark-oracle", *traces], "".join(f"{c}\n" for c in commands).encode())
    return [json.loads(line) for line in output.splitlines()]


def choose_filter(trial: Trial, rng: random.Random, entry: Row) -> None:
    kind = rng.choice(["all", "pid", "cpu", "event"])
    if kind == "all":
        trial.commands.append("show all")
        return
    value = f"{entry['system']}/{entry['event']}" if kind == "event" else str(entry[kind])
    trial.filter = ["ks-filter", "--hide", f"--{kind}", value]
    trial.commands.append(f"show {kind} {value}")


def choose_range(trial: Trial, rng: random.Random, times: list[int], bins: int) -> None:
    low, high = times[0], times[-1]
    trial.options += ["--bins", str(bins)]
    if rng.random() < 0.7:
        # Bounds at or near entry timestamps, and ranges down to less than one tick per bin.
        low = rng.choice(times[:-1]) - rng.choice([0, 0, 1, 1000])
        end = rng.choice([t for t in times if t >= low])
        high = rng.choice([end, end, end + (low - end) % bins, low + 2 * bins, low])
        trial.options += ["--from", str(low), "--to", str(high)]
    trial.commands.append(f"range {bins} {low} {high}")


def choose_move(trial: Trial, rng: random.Random, times: list[int], bins: int) -> None:
    move = rng.choice(["zoom-in", "zoom-out", "shift", "jump"])
    if move == "shift":
        value = str(rng.randint(1 - bins, bins - 1))
    elif move == "jump":
        value = str(rng.choice(times) + rng.choice([0, -(10**6), 10**6]))
    else:
        ratio = round(rng.uniform(0, 1 if move == "zoom-in" else 2), 3)
        value = f"{ratio}@{rng.choice([-1, 0, bins - 1, rng.randrange(bins)])}"
    trial.options += [f"--{move}", value]
    trial.commands.append(f"{move} {value.replace('@', ' ')}")


def make_trial(rng: random.Random, entries: list[Row], times: list[int]) -> Trial:
    trial = Trial()
    bins = rng.choice([2, 3, 7, 16, rng.randint(2, 200)])
    choose_filter(trial, rng, rng.choice(entries))
    choose_range(trial, rng, times, bins)
    for _ in range(rng.randint(0, 4)):
        choose_move(trial, rng, times, bins)
    trial.commands += ["bins", "cells cpu", "cells task"]
    return trial


def check_loss(row: Row, first_loss: int | str | None) -> None:
    """libkshark reports only a cell's first gap."""
    assert bool(row["gaps"]) == (first_loss is not None), (row, first_loss)
    if row["gaps"] == 1:
        assert first_loss == (-1 if row["uncounted_gaps"] else row["lost"]), (row, first_loss)


def compare_rows(actual: list[Row], expected: list[Row], has_loss: bool) -> None:
    assert len(actual) == len(expected), f"{len(actual)} rows, expected {len(expected)}"
    for actual_row, expected_row in zip(actual, expected):
        if "stream" in expected_row:
            check_loss(actual_row, expected_row.pop("first_loss", None))
        for key, value in expected_row.items():
            # A gap is two entries in ksstream and one in libkshark, so later indexes differ.
            if not (has_loss and key.endswith("_index")):
                assert actual_row[key] == value, f"{key} in {actual_row} and {expected_row}"


def main() -> None:
    count, traces = int(sys.argv[1]), sys.argv[2:]
    for index, trace in enumerate(traces):
        Path(f"{index}.rec").write_bytes(run_command(["ks-read", trace]))
    stream = run_command(["ks-merge", *(f"{index}.rec" for index in range(len(traces)))])
    has_loss = json.loads(run_command(["ks-histo", "--bins=1", "--format=jsonl"], stream))["gaps"] > 0
    (entries,) = query_libkshark(traces, ["entries"])
    times = [int(str(entry["ts"])) for entry in entries]
    rng = random.Random(len(entries))
    trials = [make_trial(rng, entries, times) for _ in range(count)]
    results = iter(query_libkshark(traces, [c for trial in trials for c in trial.commands]))
    for trial in trials:
        print(*trial.filter, "| ks-histo", *trial.options, flush=True)
        filtered = run_command(trial.filter, stream) if trial.filter else stream
        for grouping in GROUPINGS:
            lines = run_command(["ks-histo", "--format=jsonl", *trial.options, *grouping], filtered)
            actual = [json.loads(line) for line in lines.splitlines()]
            assert sum(row["count"] for row in actual) == len(entries)
            # libkshark reports a cell that contains only part of a gap as empty.
            rows = [row for row in actual if row["count"] or not grouping]
            compare_rows(rows, next(results), has_loss)


if __name__ == "__main__":
    main()
