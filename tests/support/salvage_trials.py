"""salvage_trials.py TRIALS FILE.dat...: truncates and corrupts recordings, and checks ks-read's output.

Any output, with or without --salvage, must contain only events of the intact file, and a
gap on the same CPU that covers each missing event. Prints each failure, then the number
of damaged files from which at least one event was read.
"""
import io
import random
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

import msgpack

from records import read_entries

LOST_BEGIN, LOST = -1, -2
BLOCK_SIZE = 4096
CpuKey = tuple[str, int]
Event = tuple[CpuKey, int, bytes]


class Contents(NamedTuple):
    events: Counter[Event]
    gaps: dict[CpuKey, list[tuple[int, int]]]
    times: list[int]


def read_recording(data: bytes, *options: str) -> Optional[Contents]:
    Path("trial.dat").write_bytes(data)
    result = subprocess.run(["ks-read", "--rows", *options, "trial.dat"], capture_output=True)
    if result.returncode == 2:
        return None
    result.check_returncode()
    streams = next(msgpack.Unpacker(io.BytesIO(result.stdout)))["streams"]
    contents = Contents(Counter(), defaultdict(list), [])
    gap_starts = {}
    for (ts, stream, cpu, _, event, _), payload in read_entries(io.BytesIO(result.stdout)):
        cpu_key = streams[stream]["buffer"], cpu
        if event == LOST_BEGIN:
            gap_starts[cpu_key] = ts
        elif event == LOST:
            contents.gaps[cpu_key].append((gap_starts[cpu_key], ts))
        elif event >= 0:
            contents.events[cpu_key, ts, payload] += 1
            contents.times.append(ts)
    return contents


def find_violations(intact: Contents, recovered: Contents) -> Iterator[str]:
    for cpu_key, ts, _ in recovered.events - intact.events:
        yield f"spurious event at {ts} on {cpu_key}"
    for cpu_key, ts, _ in intact.events - recovered.events:
        # Gaps are clamped to the time range of the recovered events.
        clamped_ts = min(max(ts, recovered.times[0]), recovered.times[-1]) if recovered.times else 0
        if not any(start <= clamped_ts <= end for start, end in recovered.gaps[cpu_key]):
            yield f"no gap covers the missing event at {ts} on {cpu_key}"


def generate_damage(data: bytes, trial_count: int) -> Iterator[tuple[str, bytes]]:
    """Corrupts whole disk blocks, since the format has no checksum to detect a changed byte."""
    rng = random.Random(len(data))
    for _ in range(trial_count):
        length = rng.randrange(len(data))
        offset = rng.randrange(0, len(data), BLOCK_SIZE)
        size = min(BLOCK_SIZE, len(data) - offset)
        zeroed = data[:offset] + bytes(size) + data[offset + size :]
        yield f"truncated at {length}", data[:length]
        yield f"zeros at {offset}", zeroed
        yield f"random bytes at {offset}", data[:offset] + rng.randbytes(size) + data[offset + size :]
        yield f"zeros at {offset}, truncated at {length}", zeroed[:length]


def main(trial_count: str, *paths: str) -> None:
    salvaged_count = 0
    for path in map(Path, paths):
        intact = read_recording(path.read_bytes())
        assert intact
        for description, data in generate_damage(path.read_bytes(), int(trial_count)):
            recovered = read_recording(data) or read_recording(data, "--salvage")
            violation = next(find_violations(intact, recovered), None) if recovered else None
            salvaged_count += bool(recovered and recovered.events)
            if violation:
                print(f"{path.name}, {description}: {violation}")
    print(salvaged_count)


if __name__ == "__main__":
    main(*sys.argv[1:])
