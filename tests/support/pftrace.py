"""Builds Perfetto traces for tests: pftrace.py EXPRESSION writes the packets that it lists.

The field numbers are those of Perfetto's TracePacket and the messages within it.
"""

import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

Value = int | str | bytes
# time, prev_state, next_pid, next_comm, and optionally next_prio
Switch = tuple[int, int, int, str] | tuple[int, int, int, str, int]
# time, pid, comm, target_cpu
Waking = tuple[int, int, str, int]


def encode_varint(value: int) -> bytes:
    value %= 1 << 64
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + encode_varint(value >> 7)


def encode_field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    data = value.encode() if isinstance(value, str) else value
    return encode_varint(number << 3 | 2) + encode_varint(len(data)) + data


def encode(**fields: Value) -> bytes:
    """A message: the argument f3 is field 3."""
    return b"".join(encode_field(int(name[1:]), value) for name, value in fields.items())


def make_packet(sequence: int = 2, **fields: Value) -> bytes:
    return encode_field(1, encode(**fields, f10=sequence))


def make_system_info(release: str) -> bytes:
    return make_packet(1, f45=encode(f1=encode(f1="Linux", f3=release, f4="aarch64")))


def make_event(time: int, pid: int, number: int, **fields: Value) -> bytes:
    return encode(f2=encode(f1=time, f2=pid) + encode_field(number, encode(**fields)))


def pack(values: Sequence[int]) -> bytes:
    return b"".join(map(encode_varint, values))


def pack_deltas(times: Sequence[int]) -> bytes:
    return pack([later - earlier for earlier, later in pairwise([0, *times])])


def make_compact(switches: Sequence[Switch] = (), wakings: Sequence[Waking] = ()) -> bytes:
    names = sorted({switch[3] for switch in switches} | {waking[2] for waking in wakings})
    arrays = encode(
        f1=pack_deltas([switch[0] for switch in switches]),
        f2=pack([switch[1] for switch in switches]),
        f3=pack([switch[2] for switch in switches]),
        f4=pack([int(switch[-1]) if len(switch) == 5 else 120 for switch in switches]),
        f6=pack([names.index(switch[3]) for switch in switches]),
        f7=pack_deltas([waking[0] for waking in wakings]),
        f8=pack([waking[1] for waking in wakings]),
        f9=pack([waking[3] for waking in wakings]),
        f10=pack([120] * len(wakings)),
        f11=pack([names.index(waking[2]) for waking in wakings]),
    )
    return encode(f4=b"".join(encode(f5=name) for name in names) + arrays)


def make_bundle(cpu: int, *parts: bytes, sequence: int = 2, **packet_fields: Value) -> bytes:
    return make_packet(sequence, f1=encode(f1=cpu) + b"".join(parts), **packet_fields)


def compress_zlib(data: bytes) -> bytes:
    return encode(f1=encode(f50=zlib.compress(data)))


def compress_zstd(data: bytes) -> bytes:
    return encode(f1=encode(f133=subprocess.check_output(["zstd", "-c"], input=data)))


def read_packets(path: str) -> Iterator[bytes]:
    """The file's packets, each with its tag and length."""
    with open(path, "rb") as file:
        data = file.read()
    start = 0
    while start < len(data):
        end = start + 1
        size = 0
        for shift in range(0, 64, 7):
            size |= (data[end] & 0x7F) << shift
            end += 1
            if data[end - 1] < 0x80:
                break
        yield data[start : end + size]
        start = end + size


def simulate_ping_pong(bundle_count: int, cpu_count: int = 4) -> Iterator[bytes]:
    """In each bundle, a CPU's task is woken 100 times and waits 300 ns each time."""
    for index in range(bundle_count):
        cpu = index % cpu_count
        times = [(index // cpu_count * 100 + turn + 1) * 1000 for turn in range(100)]
        switches: list[Switch] = []
        for time in times:
            switches += [(time + 300, 0, 100 + cpu, "worker"), (time + 600, 1, 0, "swapper")]
        wakings = [(time, 100 + cpu, "worker", cpu) for time in times]
        yield make_bundle(cpu, make_compact(switches, wakings))


if __name__ == "__main__":
    sys.stdout.buffer.writelines(eval(f"[{sys.argv[1]}]"))
