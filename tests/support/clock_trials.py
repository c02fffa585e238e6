"""Compares ks-calib with a model in Python's unbounded integers: clock_trials.py KIND COUNT

formulas    random chains of options, on timestamps from the whole 64-bit range
recorded    random corrections in a header, applied by --recorded
order       per-CPU tables and shifted streams, against a stable sort
raw         random recordings: --raw-ts and --recorded, against plain ks-read
"""
import io
import math
import random
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any, Callable, Optional

import msgpack

import records
import tracedat

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
Formula = Callable[[int], int]
Rows = list[tuple[int, int]]
rng = random.Random(1)


def random_unsigned(bits: int) -> int:
    """Returns a value of random magnitude below 2^bits, often a boundary value."""
    size = rng.choice([bits, rng.randint(0, bits), rng.randint(0, bits)])
    return int(rng.choice([rng.getrandbits(size), rng.getrandbits(size), 2**size - 1]))


def random_signed(bits: int) -> int:
    return rng.choice([random_unsigned(bits), -1 - random_unsigned(bits)])


def format_decimal(value: int, precision: int) -> str:
    integer, fraction = divmod(abs(value), 10**precision)
    return f"{'-' * (value < 0)}{integer}" + (f".{fraction:0{precision}}" if precision else "")


def run_command(command: list[str], data: bytes) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(command, input=data, capture_output=True, check=False)


def parse_entries(stream: bytes) -> list[records.Entry]:
    return list(records.read_entries(io.BytesIO(stream)))


def pack_stream(entries: list[records.Entry], recorded: Optional[dict[str, Any]] = None) -> bytes:
    header, *rest = records.as_messages(entries, rng.choice(["rows", "matrices"]))
    if recorded is not None:
        header.update(machines=[{"recorded": recorded}], streams=[{"raw": True}])
    return b"".join(msgpack.packb(message) for message in [header, *rest])


def make_entries(times: list[int]) -> list[records.Entry]:
    return [([ts, 0, 0, 1, 1, 255], b"") for ts in times]


def can_extrapolate(times: list[int], first: int, last: int) -> bool:
    """Whether rows at these times may be extended to first and last, by ks-calib(1)."""
    if len(times) == 1:
        return True
    limit = 1000 * (times[-1] - times[0])
    before, after = (min(limit, 10**6 * (b - a)) for a, b in (times[:2], times[-2:]))
    return times[0] - before <= first and last <= times[-1] + after


def random_rows(bits: int, first: int, last: int) -> Rows:
    """Returns table rows in which ts and ts + offset are both non-decreasing."""
    while True:
        times = sorted({random_signed(bits) for _ in range(rng.randint(1, 5))})
        if not can_extrapolate(times, first, last):
            continue
        targets = sorted(random_signed(bits) for _ in times)
        if all(INT64_MIN <= target - ts <= INT64_MAX for ts, target in zip(times, targets)):
            return [(ts, target - ts) for ts, target in zip(times, targets)]


def apply_table(rows: Rows, ts: int) -> int:
    if len(rows) < 2:
        return ts + sum(offset for _, offset in rows)
    index = min(max(sum(time <= ts for time, _ in rows) - 1, 0), len(rows) - 2)
    (t0, o0), (t1, o1) = rows[index : index + 2]
    return ts + math.floor(o0 + Fraction((ts - t0) * (o1 - o0), t1 - t0))


def random_step(first: int, last: int, name: str) -> tuple[list[str], Formula]:
    kind = rng.choice(["offset", "tsc", "hz", "drift", "anchor", "table"])
    offset, precision = random_signed(63), rng.randint(0, 9)
    scale: int = 10**precision
    if kind == "offset":
        return [f"--offset={offset}"], lambda ts: ts + offset
    if kind == "tsc":
        mult, shift = random_unsigned(32), rng.randint(0, 63)
        return [f"--tsc={mult},{shift},{offset}"], lambda ts: (ts * mult >> shift) + offset
    if kind == "hz":
        hz = 1 + random_unsigned(59)
        return [f"--hz={format_decimal(hz, precision)}"], lambda ts: ts * scale * 10**9 // hz
    if kind == "table":
        rows = random_rows(63, first, last)
        lines = [f"{ts},{row_offset}\n" for ts, row_offset in rng.sample(rows, len(rows))]
        Path(name).write_text("ts,offset\n" + "".join(lines))
        return [f"--table={name}"], lambda ts: apply_table(rows, ts)
    ppm = max(random_signed(59), 1 - scale * 10**6)
    anchor = first if kind == "drift" else offset
    options = [f"--drift={format_decimal(ppm, precision)}", f"--anchor={'+0' if kind == 'drift' else anchor}"]
    return options, lambda ts: ts + (ts - anchor) * ppm // (scale * 10**6)


def fit_in_int64(times: list[int]) -> bool:
    return all(INT64_MIN <= ts <= INT64_MAX for ts in times)


def check_times(options: list[str], stream: bytes, expected: Optional[list[int]]) -> bool:
    result = run_command(["ks-calib", *options], stream)
    if expected is None:
        assert result.returncode == 2 and b"overflows" in result.stderr, (options, result.stderr)
        return False
    assert result.returncode == 0, (options, result.stderr)
    actual = [numbers[0] for numbers, _ in parse_entries(result.stdout) if numbers[4] >= 0]
    assert actual == expected, (options, actual, expected)
    return True


def run_formula_trial() -> bool:
    bits = rng.choice([12, 40, 63])
    times = sorted(random_signed(bits) for _ in range(30))
    stream = pack_stream(make_entries(times))
    options: list[str] = []
    for position in range(rng.choice([1, 1, 2])):
        step_options, formula = random_step(times[0], times[-1], f"{position}.csv")
        # The header's total offset, scaled by a conversion, could overflow before any time does.
        follows_offset = options and options[0].startswith("--offset")
        if follows_offset and step_options[0][:4] in ("--of", "--ts", "--hz"):
            break
        options += step_options
        times = [formula(ts) for ts in times]
        if not fit_in_int64(times):
            return check_times(options, stream, None)
    return check_times(options, stream, times)


def apply_time_shift(recorded: dict[str, Any], ts: int) -> int:
    samples = recorded["shift"][0]["samples"]
    interpolates = recorded["interpolate"] and len(samples) > 1
    index = min(max(sum(s["time"] <= ts for s in samples) - 1, 0), len(samples) - 1 - interpolates)
    sample = samples[index]
    result: int = (ts * sample["scaling"] >> sample["fraction"]) + sample["offset"]
    if interpolates:
        length = samples[index + 1]["time"] - sample["time"]
        rise = samples[index + 1]["offset"] - sample["offset"]
        result += int(Fraction((ts - sample["time"]) * rise + length // 2, length))
    return result


def run_recorded_trial() -> bool:
    bits = rng.choice([12, 40, 62])
    times = sorted(random_unsigned(bits) for _ in range(30))
    samples = [
        {
            "time": time,
            "offset": random_signed(bits),
            "scaling": random_unsigned(fraction + 1),
            "fraction": fraction,
        }
        for time in sorted({random_unsigned(bits) for _ in range(rng.randint(1, 4))})
        for fraction in [rng.randint(0, 63)]
    ]
    mult, shift = 1 + random_unsigned(31), rng.randint(0, 63)
    offset, date = random_signed(bits), random_signed(bits)
    recorded = {"shift": [{"samples": samples}], "interpolate": rng.random() < 0.5}
    recorded.update(tsc_mult=mult, tsc_shift=shift, tsc_offset=5, offset=offset, date=date)
    shifted = [apply_time_shift(recorded, ts) for ts in times]
    final = [(ts * mult >> shift) + offset + date for ts in shifted]
    monotonic = [max(final[: i + 1]) for i in range(len(final))]
    stream = pack_stream(make_entries(times), recorded)
    return check_times(["--recorded"], stream, monotonic if fit_in_int64(shifted + final) else None)


def run_order_trial() -> bool:
    bits = rng.choice([8, 16])
    cpu_keys = [(rng.randrange(3), rng.randrange(4)) for _ in range(rng.choice([50, 40000]))]
    keys = sorted((rng.getrandbits(bits), *cpu_key) for cpu_key in [*cpu_keys, (2, 0)])
    entries = [([*key, i, 1, 255], rng.randbytes(i % 70)) for i, key in enumerate(keys)]
    cpus = [cpu for cpu in ("", "0", "2") if cpu == "0" or rng.random() < 0.7]
    tables = {cpu: random_rows(bits, 0, 2**bits) for cpu in cpus}
    lines = [f"{cpu},{ts},{row_offset}\n" for cpu, rows in tables.items() for ts, row_offset in rows]
    Path("cpus.csv").write_text("cpu,ts,offset\n" + "".join(lines))
    streams = rng.sample(range(3), rng.randint(1, 3))
    offset, by_cpu = random_signed(bits), rng.random() < 0.5
    options = ["--table=cpus.csv" if by_cpu else f"--offset={offset}"]
    result = run_command(["ks-calib", *options, *(f"--stream={s}" for s in streams)], pack_stream(entries))
    for entry, _ in entries:
        if entry[1] in streams:
            rows = tables.get(str(entry[2]), tables.get("", [])) if by_cpu else [(0, offset)]
            entry[0] = apply_table(rows, entry[0])
    entries.sort(key=lambda entry: entry[0][:3])
    assert parse_entries(result.stdout) == entries, (options, streams, result.stderr)
    return True


def random_shift_option(cpus: int) -> str:
    payload = struct.pack("<QII", 1, rng.getrandbits(1), cpus)
    for _ in range(cpus):
        times = sorted(rng.sample(range(0, 400, 20), rng.randint(1, 4)))
        offsets = [rng.randint(-60, 60) for _ in times]
        payload += struct.pack(f"<I{3 * len(times)}q", len(times), *times, *offsets, *[1] * len(times))
    return f"option 12 {payload.hex()}"


def run_raw_trial() -> bool:
    lines = [random_shift_option(rng.randint(1, 3))] * (rng.random() < 0.8)
    lines += [f"option 14 {struct.pack('<IIQ', rng.randint(1, 9), 3, 0).hex()}"] * rng.getrandbits(1)
    lines += [f"option 7 {b'-7'.hex()}00"] * rng.getrandbits(1)
    for cpu in range(3):
        ts = rng.randint(100, 200)
        for page in range(rng.randint(1, 4)):
            count = rng.randint(page == 0, 5)
            times = [ts := ts + rng.choice([0, 1, 2, 15, 30, -4]) for _ in range(count)]
            lost = rng.choice(["", "", " lost=3", " lost=-1"])
            lines.append(f"{cpu} {','.join(map(str, times)) or '-'}{lost}")
    recording = io.BytesIO()
    tracedat.write_described_file(lines, recording)
    plain = run_command(["ks-read"], recording.getvalue()).stdout
    raw = run_command(["ks-read", "--raw-ts"], recording.getvalue()).stdout
    calibrated = run_command(["ks-calib", "--recorded"], raw)
    assert calibrated.returncode == 0, (lines, calibrated.stderr)
    assert parse_entries(calibrated.stdout) == parse_entries(plain), lines
    headers = [next(msgpack.Unpacker(io.BytesIO(s))) for s in (plain, calibrated.stdout)]
    spans = [header["streams"][0]["cpus"] for header in headers]
    assert spans[0] == spans[1], lines
    return True


if __name__ == "__main__":
    trial = {
        "formulas": run_formula_trial,
        "recorded": run_recorded_trial,
        "order": run_order_trial,
        "raw": run_raw_trial,
    }[sys.argv[1]]
    compared_count = sum(trial() for _ in range(int(sys.argv[2])))
    assert 2 * compared_count > int(sys.argv[2]), "most trials overflowed, so too few results were compared"
