"""seek_trials.py SEED COUNT: on COUNT random recordings, a window that ks-read selects must equal
the one that ks-filter selects from a full read. Prints the number of entries compared."""
import io
import random
import struct
import subprocess
import sys

import records
import tracedat

MONOTONIC_CLOCKS = ["mono", "mono_raw", "global"]
OTHER_CLOCKS = ["local", "perf", "boot", "tai"]
OPTION_TIME_SHIFT = 12
WINDOWS_PER_RECORDING = 4


def describe_cpu(rng: random.Random, cpu: int, can_step_back: bool) -> list[str]:
    lines = []
    now = rng.choice([100_000, 100_000, 130_000])
    event_count = 0
    for _ in range(rng.choice([1, 9, 70, 200])):
        times = []
        for _ in range(rng.choice([0, 1, 1, 3])):
            now += rng.choice([0, 1, 300, 700])
            times.append(now)
        if can_step_back and rng.random() < 0.02:
            jump = rng.randrange(-50_000, 100_000)
            times = [ts + jump for ts in times]
        loss = f" lost={rng.choice([-1, 5])}" if rng.random() < 0.02 else ""
        lines.append(f"{cpu} {','.join(map(str, times)) or '-'}{loss}")
        event_count += len(times)
    if rng.random() < 0.6:
        read_count = event_count + rng.choice([0, 0, 2, 5000])
        lines.append(
            f"stats {cpu} read={read_count} overrun={rng.choice([0, 0, 9])} "
            f"dropped={rng.choice([0, 0, 0, 4])} oldest={rng.choice([0, 1000])}"
        )
    return lines


def describe_time_shift(rng: random.Random) -> str:
    """A guest's correction for CPU 0, which adds a large offset for a short time."""
    start = rng.randrange(100_000, 140_000)
    samples = struct.pack("<I9q", 3, 0, start, start + 1500, 0, 60_000, 0, 1, 1, 1)
    return f"option {OPTION_TIME_SHIFT} {(struct.pack('<QII', 1, 0, 1) + samples).hex()}"


def describe_recording(rng: random.Random) -> list[str]:
    clock = rng.choice(MONOTONIC_CLOCKS + OTHER_CLOCKS)
    lines = [f"clock {clock}", "3 100000"]
    if rng.random() < 0.2:
        lines.append(describe_time_shift(rng))
    for cpu in range(3):
        lines += describe_cpu(rng, cpu, clock in OTHER_CLOCKS)
    return lines


def run_for_entries(*command: str) -> list[records.Entry]:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return list(records.read_entries(io.BytesIO(output)))


def run_trial(seed: int) -> int:
    rng = random.Random(seed)
    with open("trial.dat", "wb") as file:
        tracedat.write_described_file(describe_recording(rng), file)
    subprocess.run(["ks-read", "trial.dat", "-o", "trial.rec"], check=True)
    times = [numbers[0] for numbers, _ in run_for_entries("ks-read", "trial.dat")]
    entry_count = 0
    for _ in range(WINDOWS_PER_RECORDING):
        first = rng.choice(times) + rng.choice([-1, 0, 1])
        window = ["--from", str(first)]
        if rng.random() < 0.7:
            window += ["--to", str(first + rng.choice([0, 2000, 40_000]))]
        expected = run_for_entries("ks-filter", *window, "trial.rec")
        if run_for_entries("ks-read", *window, "trial.dat") != expected:
            raise SystemExit(f"seed {seed}: ks-read {' '.join(window)} differs from ks-filter")
        entry_count += len(expected)
    return entry_count


if __name__ == "__main__":
    first_seed, trial_count = map(int, sys.argv[1:])
    print(sum(run_trial(seed) for seed in range(first_seed, first_seed + trial_count)))
