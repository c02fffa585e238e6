"""Compares ks-histo --runnable with the run queues of the model, sampled at each step of its clock."""
import json
from collections import defaultdict

from sched_checks import run_command
from sched_model import Simulation
from sched_recording import format_events

BIN_COUNT = 200


def check_runnable(simulation: Simulation) -> None:
    output = run_command(f"ks-pack | ks-histo --runnable --bins {BIN_COUNT} --format jsonl",
                         format_events(simulation.events).encode()).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    origin, size = rows[0]["from"], rows[0]["end"] - rows[0]["start"]
    # A wait that no event shows makes no part of the trace unknown.
    unseen_start = min((w.start for w in simulation.waits if w.event == "open_wait" and any(
        first <= (w.waking_ts or w.start) <= last for first, last in simulation.gaps)), default=simulation.now + size)
    parts: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    for start, end, counts in simulation.runnable_counts:
        while start < end:
            index = (start - origin) // size
            edge = min(end, origin + (index + 1) * size)
            for cpu, count in enumerate(counts):
                parts[index, cpu].append((count, edge - start))
            start = edge
    known_count = 0
    for row in rows:
        expected = parts[row["bin"], row["cpu"]]
        total_time, largest = sum(time for _, time in expected), max(count for count, _ in expected)
        if any(first < row["end"] and last > row["start"] and first < last for first, last in simulation.gaps):
            assert row["runnable_unknown_time"], f"a gap is known: {row}"
        assert (row["mean_runnable"] is None) == (row["runnable_unknown_time"] == total_time), row
        assert (row["max_runnable"] or 0) <= largest, f"expected at most {largest}: {row}"
        if not row["runnable_unknown_time"] and row["end"] <= unseen_start:
            mean = sum(count * time for count, time in expected) / total_time
            assert abs(row["mean_runnable"] - mean) < 1e-6 and row["max_runnable"] == largest, f"expected {mean}, {largest}: {row}"
            known_count += 1
    assert known_count >= len(rows) * (0.05 if simulation.options else 0.98), f"only {known_count} of {len(rows)} are known"
