"""For incomplete recordings: each reported wait is true, and no budget passes that the model breaks."""
import json
from collections import defaultdict
from typing import Any, Optional

from sched_checks import run_command
from sched_model import CPUS, Simulation, Wait
from sched_recording import FAULTS, Recording, format_events

BUDGET_TASK_COUNT = 6


def find_first_inconsistency(recording: Recording, window: tuple[int, int]) -> int:
    """Up to this time, a recording with missing events is indistinguishable from a complete one."""
    current: dict[int, int] = {}
    sleeping_pids: set[int] = set()
    for event in (e for e in recording.events if window[0] <= e.ts <= window[1]):
        if event.name == "sched_switch":
            if current.get(event.cpu, event.pid) != event.pid or event.fields["next_pid"] in sleeping_pids:
                return event.ts
            if event.fields["prev_state"] in ("S", "D", "I"):
                sleeping_pids.add(event.pid)
            current[event.cpu] = event.fields["next_pid"]
        elif any(value not in recording.traced_cpus for name, value in event.fields.items() if name.endswith("_cpu")):
            return event.ts
        else:
            sleeping_pids.discard(event.fields.get("pid", 0))
    return window[1] + 1


def get_overlap(wait: Wait, start: int, end: int) -> int:
    return max(0, min(wait.end, end) - max(wait.start, start))


def check_entry(entry: Any, waits: list[Wait], recording: Recording, window: tuple[int, int]) -> None:
    fields, end = entry["fields"], entry["ts"]
    start = end - fields["duration"]
    is_masked = len(recording.traced_cpus) < CPUS
    if recording.skew_ns:
        # Each end of a wait can be off by the skew.
        false_ns = fields["duration"] - sum(get_overlap(wait, start, end) for wait in waits)
        assert false_ns <= 2 * recording.skew_ns, f"{false_ns} ns invented, skew {recording.skew_ns}: {entry}"
    elif entry["event"] == "open_wait" or (fields.get("start") == "sched_wakeup" and not is_masked):
        assert any(w.start <= start and end <= w.end for w in waits), f"no lower bound: {entry}"
        assert not fields["initial"] or any(w.start <= max(window[0], start) and w.end == end for w in waits), entry
    elif not fields["uncertain"]:
        assert any((w.event, w.start, w.end) == (entry["event"], start, end) for w in waits), f"invented: {entry}"
    else:
        # The task may have run on a CPU without data, but only then is a wait uncertain here.
        assert is_masked, f"uncertain: {entry}"


def check_followed_tasks(entries: list[Any], waits: dict[int, list[Wait]], recording: Recording,
                         window: tuple[int, int]) -> None:
    """A filter costs the tasks that it selects next to none of their waits."""
    for pid in recording.followed_pids:
        expected = {(w.start, w.end) for w in waits[pid]
                    if w.event != "open_wait" and window[0] < (w.waking_ts or w.start) and w.end <= window[1]}
        found = {(e["ts"] - e["fields"]["duration"], e["ts"]) for e in entries if e["pid"] == pid}
        assert len(expected - found) <= 2, f"pid {pid} lacks {len(expected - found)} of {len(expected)} waits"


def check_budgets(stream: bytes, simulation: Simulation, waits: dict[int, list[Wait]], recording: Recording,
                  window: tuple[int, int]) -> None:
    for pid in simulation.random.sample(sorted(waits), BUDGET_TASK_COUNT):
        longest = max((get_overlap(wait, *window) for wait in waits[pid]), default=0)
        limit = longest - 1 - 2 * recording.skew_ns
        if limit > 0:
            run_command(f"ks-filter --pid {pid} | ks-stat --fail-if 'max > {limit}ns'", stream, expected_status=1)


def choose_window(simulation: Simulation, recording: Recording) -> Optional[tuple[int, int]]:
    if "window" not in simulation.options:
        return None
    # ks-sched refuses a window without any switch.
    switch_ts = simulation.random.choice([e.ts for e in recording.events if e.name == "sched_switch"])
    first_ts = simulation.random.randint(max(0, switch_ts - simulation.now // 20), switch_ts)
    return first_ts, min(simulation.now, switch_ts + simulation.random.randrange(simulation.now // 10, simulation.now // 2))


def record_simulation(simulation: Simulation, sched_options: str = "") -> tuple[Recording, tuple[int, int], bytes]:
    """Applies the simulation's recording faults and window. The stream has been through ks-sched."""
    recording = Recording(simulation.events)
    for option in simulation.options:
        if option in FAULTS:
            FAULTS[option](recording, simulation.random)
    chosen = choose_window(simulation, recording)
    window = chosen or (0, simulation.now)
    selection = f"--from {window[0]} --to {window[1]}" if chosen else ""
    stream = run_command(f"ks-pack | ks-filter {selection} | ks-sched {sched_options}", format_events(recording.events).encode()).stdout
    return recording, window, stream


def check_incomplete(simulation: Simulation) -> None:
    recording, window, stream = record_simulation(simulation)
    dump = run_command("ks-filter --event wakeup_latency,preempt_latency,open_wait | ks-dump --format jsonl", stream).stdout
    entries = [e for e in map(json.loads, dump.splitlines()) if "duration" in e["fields"]]
    waits = defaultdict(list)
    for wait in simulation.waits:
        waits[wait.pid].append(wait)

    is_filtered = len(recording.events) < len(simulation.events)
    checked_from = find_first_inconsistency(recording, window) if is_filtered else window[0]
    entries_to_check = [entry for entry in entries if entry["ts"] >= checked_from]
    # Only a filter can leave no wait to check.
    assert is_filtered or len(entries_to_check) > 50, f"only {len(entries_to_check)} waits"
    for entry in entries_to_check:
        check_entry(entry, waits[entry["pid"]], recording, window)
    check_followed_tasks(entries, waits, recording, window)
    check_budgets(stream, simulation, waits, recording, window)
