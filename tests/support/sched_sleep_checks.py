"""Compares the sleeps of ks-sched --sleeps with the model's."""
import json
from collections import defaultdict
from typing import Any

from sched_checks import run_command
from sched_incomplete_checks import find_first_inconsistency, record_simulation
from sched_model import CPUS, Simulation, Sleep
from sched_recording import Recording, format_events


def read_sleeps(stream: bytes) -> list[Any]:
    """Each entry's fields, with its event, pid, start and end."""
    dump = run_command("ks-filter --event '*sleep' | ks-dump --format jsonl", stream).stdout
    return [e["fields"] | {"event": e["event"], "pid": e["pid"], "start": e["ts"] - e["fields"]["duration"], "end": e["ts"]}
            for e in map(json.loads, dump.splitlines()) if "duration" in e["fields"]]


def group_by_pid(simulation: Simulation) -> dict[int, list[Sleep]]:
    sleeps = defaultdict(list)
    for sleep in simulation.sleeps:
        sleeps[sleep.pid].append(sleep)
    return sleeps


def is_exact(entry: Any, sleep: Sleep) -> bool:
    return (entry["start"], entry["end"], entry["state"], entry.get("waker")) == (sleep.start, sleep.end, sleep.state, sleep.waker)


def check_coverage(entries: list[Any], sleeps: list[Sleep]) -> None:
    """Each sleep is within an entry of its task: its own, or a discarded one."""
    by_pid = defaultdict(list)
    for entry in entries:
        by_pid[entry["pid"]].append(entry)
    for sleep in sleeps:
        assert any(e["start"] <= sleep.start and sleep.end <= e["end"] for e in by_pid[sleep.pid]), f"missing: {sleep}"


def check_sleeps(simulation: Simulation) -> None:
    events = format_events(simulation.events).encode()
    entries = read_sleeps(run_command("ks-pack | ks-sched --sleeps", events).stdout)
    sleeps = group_by_pid(simulation)
    exact_count = 0
    for entry in entries:
        if entry["event"] != "discarded_sleep":
            assert any(is_exact(entry, sleep) for sleep in sleeps[entry["pid"]]), f"invented: {entry}"
            exact_count += 1
    assert exact_count > 100, f"only {exact_count} sleeps"
    # A sleep that begins and ends within gaps or one timestamp need not leave any evidence.
    check_coverage(entries, [s for s in simulation.sleeps if s.start < s.end
                             and not any(first <= s.start <= last for first, last in simulation.gaps)])
    if not simulation.options:
        assert exact_count == len(simulation.sleeps), f"{exact_count} of {len(simulation.sleeps)}"
    staged = read_sleeps(run_command("ks-pack | ks-sched | ks-sched --sleeps", events).stdout)
    assert staged == entries, "the sleeps differ after plain ks-sched"


def check_entry(entry: Any, sleeps: list[Sleep], recording: Recording) -> None:
    if recording.skew_ns:
        true_ns = sum(max(0, min(s.end, entry["end"]) - max(s.start, entry["start"])) for s in sleeps)
        assert entry["duration"] - true_ns <= 2 * recording.skew_ns, f"invented, skew {recording.skew_ns}: {entry}"
    elif entry["event"] == "open_sleep":
        assert any(s.start <= entry["start"] and entry["end"] <= s.end for s in sleeps), f"no lower bound: {entry}"
    elif entry["uncertain"]:
        assert len(recording.traced_cpus) < CPUS, f"uncertain: {entry}"
    else:
        assert any(is_exact(entry, sleep) for sleep in sleeps), f"invented: {entry}"


def check_incomplete_sleeps(simulation: Simulation) -> None:
    recording, window, stream = record_simulation(simulation, "--sleeps")
    entries = read_sleeps(stream)
    sleeps = group_by_pid(simulation)
    is_filtered = len(recording.events) < len(simulation.events)
    checked_from = find_first_inconsistency(recording, window) if is_filtered else window[0]
    samples = [e for e in entries if e["end"] >= checked_from and e["event"] != "discarded_sleep"]
    assert is_filtered or len(samples) > 30, f"only {len(samples)} sleeps"
    for entry in samples:
        check_entry(entry, sleeps[entry["pid"]], recording)
    for pid in recording.followed_pids:
        expected = {(s.start, s.end) for s in sleeps[pid] if window[0] < s.start and s.end < window[1]}
        missing = expected - {(e["start"], e["end"]) for e in entries if e["pid"] == pid and e["event"] == "sleep"}
        assert len(missing) <= 2, f"pid {pid} lacks {len(missing)} of {len(expected)} sleeps"
    if not is_filtered and not recording.skew_ns:
        check_coverage(entries, [s for s in simulation.sleeps if window[0] <= s.start < s.end <= window[1]])
