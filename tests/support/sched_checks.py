"""Compares ks-sched's waits and ks-why's causes with the model's, for unfiltered recordings."""
import json
import subprocess
from collections import Counter, defaultdict
from typing import Any

import msgpack
from sched_model import Cause, Simulation
from sched_recording import format_events

UNSEEN: Cause = "unknown", "the trace does not show what ran"
TIED: Cause = "unknown", "events with one timestamp leave it open"


def run_command(command: str, data: bytes, expected_status: int = 0) -> "subprocess.CompletedProcess[bytes]":
    result = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=data, capture_output=True, check=False)
    assert result.returncode == expected_status, f"status {result.returncode} of {command}: {result.stderr!r}"
    return result


def run_pipeline(simulation: Simulation, command: str) -> tuple[list[Any], str]:
    result = run_command(f"ks-pack | ks-sched | {command}", format_events(simulation.events).encode())
    return [json.loads(text) for text in result.stdout.splitlines()], result.stderr.decode()


def check_waits(simulation: Simulation) -> None:
    entries, notes = run_pipeline(simulation, "ks-filter --event 'ks/*' | ks-dump --format jsonl")
    true_waits = [w for w in simulation.waits if w.end_recorded]
    expected_waits = Counter((w.event, w.pid, w.end, w.end - w.start) for w in true_waits)
    from_wakeup = {(w.event, w.pid, w.end, w.end - w.wakeup_ts): w for w in simulation.waits
                   if w.wakeup_ts and w.waking_ts and any(first <= w.waking_ts <= last for first, last in simulation.gaps)}
    found: Counter[tuple[str, int, int, int]] = Counter()
    bounds = defaultdict(list)
    for entry in entries:
        fields = entry["fields"]
        wait = entry["event"], entry["pid"], entry["ts"], fields.get("duration")
        if entry["event"] == "discarded":
            bounds[wait[1:3]].append(fields["duration"])
        elif fields.get("uncertain"):
            # Only a wait whose waking fell in a gap may be, and it is true from its sched_wakeup on.
            assert wait in from_wakeup, f"uncertain: {wait}"
            found[wait[:3] + (wait[2] - from_wakeup[wait].start,)] += 1
        elif entry["event"].endswith(("latency", "wait")):
            found[wait] += 1
    assert len(found) > 100 and not found - expected_waits, f"invented: {found - expected_waits}"

    # Each wait that is missing has its own discarded entry, which is no shorter.
    for wait in sorted((expected_waits - found).elements(), key=lambda wait: -wait[3]):
        remaining = bounds[wait[1:3]]
        if remaining and max(remaining) >= wait[3]:
            remaining.remove(max(remaining))
        else:
            # An open wait that began in a gap has left no trace at all.
            assert wait[0] == "open_wait" and "loss" in simulation.options, f"missing: {wait}"
    assert "may be missing" not in notes, notes
    if not simulation.options:
        assert found.total() == sum(not w.is_unconfirmed() for w in true_waits), f"discarded: {expected_waits - found}"


def link_guest(stream: bytes, thread_pids: list[int]) -> bytes:
    """Makes machine 1 the guest of machine 0 in the header, as trace-cmd record -A does."""
    unpacker = msgpack.Unpacker(max_buffer_size=len(stream))
    unpacker.feed(stream)
    header = unpacker.unpack()
    header["machines"][0]["guests"] = [{"trace_id": 1, "vcpus": [{"cpu": cpu, "pid": pid} for cpu, pid in enumerate(thread_pids)]}]
    header["machines"][1]["trace_id"] = 1
    return bytes(msgpack.packb(header)) + stream[unpacker.tell():]


def check_steal(simulation: Simulation) -> None:
    guest = simulation.machines[1]
    stream = link_guest(run_command("ks-pack", format_events(simulation.events).encode()).stdout, [t.pid for t in guest.threads])
    dump = run_command("ks-sched | ks-filter --stream 1 --event 'run,*_latency' | ks-dump --format jsonl", stream).stdout
    entries = [e for e in map(json.loads, dump.splitlines()) if "steal" in e["fields"] and not e["fields"].get("partial")]
    known = [e for e in entries if not e["fields"]["steal_unknown"]]
    true_waits = {(w.pid, w.start, w.end): w.steal for w in simulation.waits if w.stream}
    for entry in (e for e in known if e["fields"]["duration"]):
        pid, end, fields = entry["pid"], entry["ts"], entry["fields"]
        expected = guest.run_steals[pid, end] if entry["event"] == "run" else true_waits[pid, end - fields["duration"], end]
        assert fields["steal"] == expected, f"expected {expected}: {entry}"
    assert known, "no steal time is known"
    if "loss" not in simulation.options:
        assert sum(bool(e["fields"]["steal"]) for e in known) > 10, "too few intervals have steal time"
    if simulation.options == ["guest"]:
        assert len(known) > 0.9 * len(entries), f"{len(known)} of {len(entries)} are known"


def check_causes(simulation: Simulation) -> None:
    vcpus = ",".join(f"{cpu}={t.pid}" for cpu, t in enumerate(simulation.machines[-1].threads))
    explanations, _ = run_pipeline(simulation, "ks-why --top 0 --format jsonl" + (f" --vcpu {vcpus}" if vcpus else ""))
    true_waits = {(w.stream, w.pid, w.start, w.end): w.causes for w in simulation.waits}
    certain = sum(not w.is_unconfirmed() for w in simulation.waits)
    assert len(explanations) > 100 and ("ties" in simulation.options or len(explanations) == certain), f"{len(explanations)} of {certain}"
    unconfirmed = max((w.end - w.start for w in simulation.waits if not w.stream and w.is_unconfirmed()), default=0)
    for explanation in explanations:
        found: Counter[Cause] = Counter()
        for cause in explanation["causes"]:
            found[cause["kind"], cause["comm"] if cause["pid"] is None else cause["pid"]] += cause["duration"]
        key = explanation["stream"], explanation["pid"], explanation["start"], explanation["ts"]
        assert key in true_waits, f"invented: {key}"
        expected = true_waits[key]
        assert sum(found.values()) == explanation["duration"], explanation
        # Until a vCPU has run, the host's trace does not say what keeps it from running.
        if explanation["stream"] and ("hypervisor", "exit not recorded") in expected:
            continue
        # A vCPU's thread may be asleep or waiting: after a tie, or if the trace ends before its wakeup.
        ambiguous_ns = found.pop(TIED, 0) if explanation["stream"] and "ties" in simulation.options else 0
        if explanation["stream"] and explanation["event"] == "open_wait" and found[UNSEEN] <= unconfirmed:
            ambiguous_ns += found.pop(UNSEEN, 0)
        wrong, missing = found - expected, expected - found
        assert not wrong and missing.total() == ambiguous_ns, f"{key}: {wrong} for {missing}"
