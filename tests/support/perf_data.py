"""A writer of perf.data in pipe mode, from linux/perf_event.h and perf's perf.data-file-format.txt.

perf_data.py write [sampled]   converts a table on standard input. A row is one of
                                 mark TS CPU PID NUMBER [TID]    a sample of test/mark
                                 backward TS CPU PID NUMBER      the same, in an overwritten buffer
                                 lost CPU COUNT | total CPU COUNT | round
                                 comm TS TGID TID NAME | fork TS TGID TID PARENT
perf_data.py repeat TIMES      copies a file from standard input, with its samples played over and over
perf_data.py shorten COUNT     likewise, with only its first COUNT records of each type
"""
import struct
import sys
from collections import Counter
from typing import Iterator

CPU_COUNT = 4
EVENT_ID = 100
# IDENTIFIER, TID, TIME, CPU and RAW.
SAMPLE_TYPE = 1 << 16 | 1 << 1 | 1 << 2 | 1 << 7 | 1 << 10
SAMPLE_ID_ALL, WRITE_BACKWARD = 1 << 18, 1 << 27
FORWARD_ID, BACKWARD_ID = 10, 20
FORMAT = f"""name: mark
ID: {EVENT_ID}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int number;\toffset:8;\tsize:4;\tsigned:1;

print fmt: "%d", REC->number
""".encode()


def pack_record(record_type: int, body: bytes = b"") -> bytes:
    return struct.pack("<IHH", record_type, 0, 8 + len(body)) + body


def pack_text(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text


def pack_tracing_data() -> bytes:
    data = b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096)
    data += b"header_page\0" + pack_text(b"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n")
    data += b"header_event\0" + pack_text(b"") + struct.pack("<II", 0, 1)
    data += b"test\0" + struct.pack("<I", 1) + pack_text(FORMAT) + bytes(16)
    return pack_record(66, struct.pack("<II", len(data), 0)) + data


def pack_attr(first_id: int, flags: int, period: int) -> bytes:
    attr = struct.pack("<IIQQQQQ", 2, 128, EVENT_ID, period, SAMPLE_TYPE, 0, SAMPLE_ID_ALL | flags)
    ids = range(first_id, first_id + CPU_COUNT)
    index = b"".join(struct.pack("<QQqq", first_id + cpu, cpu, cpu, -1) for cpu in range(CPU_COUNT))
    return pack_record(64, attr.ljust(128, b"\0") + struct.pack(f"<{CPU_COUNT}Q", *ids)) + pack_record(
        69, struct.pack("<Q", CPU_COUNT) + index
    )


def pack_sample_id(ts: int, cpu: int) -> bytes:
    return struct.pack("<QQQQ", 0, ts, cpu, FORWARD_ID + cpu)


def pack_row(kind: str, *words: str) -> bytes:
    numbers = [int(word) for word in words if word.isdigit()]
    if kind in ("mark", "backward"):
        ts, cpu, pid, number, tid = (*numbers, numbers[2])[:5]
        event = cpu + (FORWARD_ID if kind == "mark" else BACKWARD_ID)
        return pack_record(9, struct.pack("<QiiQQIHHii", event, tid, tid, ts, cpu, 12, EVENT_ID, 0, pid, number))
    if kind == "lost":
        return pack_record(2, struct.pack("<QQ", FORWARD_ID + numbers[0], numbers[1]) + pack_sample_id(1, numbers[0]))
    if kind == "total":
        return pack_record(13, struct.pack("<Q4xi", numbers[1], 0) + struct.pack("<QQQ", 0, 0, FORWARD_ID + numbers[0]))
    if kind == "comm":
        return pack_record(3, struct.pack("<ii16s", *numbers[1:3], words[3].encode()) + pack_sample_id(numbers[0], 0))
    if kind == "fork":
        ts, tgid, tid, parent = numbers
        return pack_record(7, struct.pack("<iiiiQ", tgid, parent, tid, parent, ts) + pack_sample_id(ts, 0))
    assert kind == "round"
    return pack_record(68)


def convert_table(period: int) -> Iterator[bytes]:
    rows = [line.split() for line in sys.stdin if line.strip()]
    yield b"PERFILE2" + struct.pack("<Q", 16)
    for kind, first_id, flags in ("mark", FORWARD_ID, 0), ("backward", BACKWARD_ID, WRITE_BACKWARD):
        if any(row[0] == kind for row in rows):
            yield pack_attr(first_id, flags, period)
    yield pack_tracing_data()
    yield from (pack_row(*row) for row in rows)


class PerfFile:
    """A recording in file mode, as a list of records and their types."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.order = "<" if data.startswith(b"PERF") else ">"
        self.start, self.size = struct.unpack_from(self.order + "QQ", data, 40)
        self.records: list[tuple[int, bytes]] = []
        offset = self.start
        while offset < self.start + self.size:
            record_type, _, size = struct.unpack_from(self.order + "IHH", data, offset)
            self.records.append((record_type, data[offset : offset + size]))
            offset += size

    def replace_records(self, parts: list[bytes]) -> Iterator[bytes]:
        size, offset = sum(map(len, parts)), self.start + self.size
        yield self.data[:48] + struct.pack(self.order + "Q", size) + self.data[56 : self.start]
        yield from parts
        for _ in range(int.from_bytes(self.data[72:104], "little").bit_count()):
            section_offset, section_size = struct.unpack_from(self.order + "QQ", self.data, offset)
            yield struct.pack(self.order + "QQ", section_offset + size - self.size, section_size)
            offset += 16
        yield self.data[offset:]


def repeat_samples(file: PerfFile, times: int) -> Iterator[bytes]:
    """The samples must start with IDENTIFIER, IP, TID and TIME."""
    time = struct.Struct(file.order + "Q")
    samples = [(data[:32], time.unpack_from(data, 32)[0], data[40:]) for kind, data in file.records if kind == 9]
    period = max(ts for _, ts, _ in samples) - min(ts for _, ts, _ in samples) + 1000
    parts = [data for _, data in file.records]
    for copy in range(1, times):
        parts.append(b"".join(head + time.pack(ts + copy * period) + tail for head, ts, tail in samples))
        parts.append(struct.pack(file.order + "IHH", 68, 0, 8))
    return file.replace_records(parts)


def shorten_records(file: PerfFile, max_count: int) -> Iterator[bytes]:
    counts: Counter[int] = Counter()
    parts = []
    for record_type, data in file.records:
        counts[record_type] += 1
        if counts[record_type] <= max_count:
            parts.append(data)
    return file.replace_records(parts)


if __name__ == "__main__":
    if sys.argv[1] == "write":
        sys.stdout.buffer.writelines(convert_table(100 if sys.argv[2:] == ["sampled"] else 1))
    else:
        transform = {"repeat": repeat_samples, "shorten": shorten_records}[sys.argv[1]]
        sys.stdout.buffer.writelines(transform(PerfFile(sys.stdin.buffer.read()), int(sys.argv[2])))
