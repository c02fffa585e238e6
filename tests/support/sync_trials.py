"""Tests ks-sync against simulated clocks whose true map is known: sync_trials.py KIND COUNT

messages    two-way messages with random delays, some lost and some sent twice
markers     shared markers with jitter, repeats, unmatched markers and outliers
irregular   one marker text, at irregular intervals, in traces that partly overlap
"""
import json
import random
import re
import subprocess
import sys
from fractions import Fraction
from typing import Callable

Events = list[tuple[int, str, dict[str, object]]]
Map = Callable[[int], Fraction]
rng = random.Random(1)


def pack_events(path: str, events: Events) -> None:
    lines = (json.dumps({"ts": ts, "event": event, "fields": fields}) for ts, event, fields in events)
    subprocess.run(["ks-pack", "-o", path], input="\n".join(lines), text=True, check=True)


def make_random_clock() -> tuple[Callable[[int], int], Map]:
    """Returns the map from REF's time to OTHER's, and its inverse."""
    offset = rng.choice([0, 10**6, -(10**13), 17 * 10**17])
    rate = rng.choice([Fraction(1), Fraction(rng.randint(999700, 1000300), 10**6), Fraction(2596, 1000)])
    return lambda ts: round(ts * rate) + offset, lambda ts: Fraction(ts - offset) / rate


def run_sync(ref: Events, other: Events, true_map: Map, *options: str) -> tuple[Map, int]:
    """Returns the measured map and its error bound, which must hold at both ends of OTHER."""
    pack_events("ref.rec", ref)
    pack_events("other.rec", other)
    result = subprocess.run(["ks-sync", *options, "ref.rec", "other.rec"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    bound = int(re.findall(r"error bound: (\d+) ns", result.stderr)[0])
    (t0, o0), (t1, o1) = (map(int, line.split(",")) for line in result.stdout.split()[1:])
    assert (t0, t1) == (min(e[0] for e in other), max(e[0] for e in other))
    for ts, offset in (t0, o0), (t1, o1):
        assert abs(ts + offset - true_map(ts)) <= bound, (float(ts + offset - true_map(ts)), result.stderr)
    return lambda ts: ts + o0 + Fraction((ts - t0) * (o1 - o0), t1 - t0), bound


def run_message_trial() -> None:
    clock, true_map = make_random_clock()
    min_delay, mean_jitter = rng.randint(100, 50000), rng.choice([1000, 200000])
    ref: Events = []
    other: Events = [(clock(0), "boot", {})]
    requests, replies = [], []
    for seq in range(rng.randint(20, 300)):
        sent = 10**9 + seq * 10**7 + rng.randrange(10**6)
        arrived = sent + min_delay + int(rng.expovariate(1 / mean_jitter))
        replied = arrived + 3000 + min_delay // 2 + int(rng.expovariate(1 / mean_jitter))
        ref.append((sent, "send", {"seq": seq}))
        if rng.random() < 0.05:
            ref.append((replied + 10**6, "send", {"seq": seq}))
        elif rng.random() < 0.05:
            continue
        else:
            requests.append((sent, clock(arrived)))
        other += [(clock(arrived), "recv", {"id": seq}), (clock(arrived + 3000), "send", {"seq": seq})]
        ref.append((replied, "recv", {"id": seq}))
        replies.append((clock(arrived + 3000), replied))
    measured, bound = run_sync(ref, other, true_map, "--cause=send", "--effect=recv", "--key=seq=id")
    assert all(sent <= measured(received) for sent, received in requests)
    assert all(measured(sent) <= received for sent, received in replies)
    assert bound < 20 * (min_delay + mean_jitter)


def make_marker(ts: int, text: str) -> tuple[int, str, dict[str, object]]:
    return ts, "print", {"buf": text}


def run_marker_trial() -> None:
    clock, true_map = make_random_clock()
    ref: Events = []
    other: Events = []
    for i in range(rng.randint(60, 400)):
        ts, text = i * 10**7 + rng.randrange(10**7), rng.choice([f"sync {i}", f"round {i % 7}", "tick"])
        delay = rng.randrange(10**5, 10**8) if rng.random() < 0.15 else rng.randint(-2000, 2000)
        ref += [make_marker(ts, text + "\n")] * (rng.random() < 0.9)
        other += [make_marker(clock(ts + delay), text)] * (rng.random() < 0.9)
        unmatched = make_marker(clock(rng.randrange(ts + 1)), rng.choice(["tick", f"unmatched {i}"]))
        other += [unmatched] * (i % 5 == 0)
    assert run_sync(ref, other, true_map)[1] < 15000


def run_irregular_trial() -> None:
    clock, true_map = make_random_clock()
    times = sorted(rng.randrange(10**10) for _ in range(rng.randint(60, 300)))
    trim_count = rng.randrange(len(times) // 4)
    ref = [make_marker(ts, "tick") for ts in times[trim_count:] if rng.random() < 0.95]
    other_times = times[: len(times) - trim_count]
    other = [make_marker(clock(ts + rng.randint(-2000, 2000)), "tick") for ts in other_times]
    assert run_sync(ref, [event for event in other if rng.random() < 0.95], true_map)[1] < 15000


if __name__ == "__main__":
    trials = {"messages": run_message_trial, "markers": run_marker_trial, "irregular": run_irregular_trial}
    for _ in range(int(sys.argv[2])):
        trials[sys.argv[1]]()
