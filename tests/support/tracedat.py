"""Writes trace.dat files, little-endian with 4 KiB pages, to standard output.

tracedat.py pages < DESCRIPTION
    Version 6. One line per page, in recorded order: "CPU TS,TS,... [lost=COUNT]", with "-"
    for no events and a count of -1 for unknown. "option ID HEX" adds an option, "clock NAME"
    selects the trace clock, and "stats CPU [read=N] [overrun=N] [dropped=N] [oldest=TS]" adds
    the kernel's statistics. Each event is "e", with its running number as the field v.
tracedat.py repeat FILE.dat TIMES
    Repeats the events of a version 6 recording TIMES times.
tracedat.py last-boot INFO KALLSYMS PRINTK MODULES < ADDRESSES
    Version 7, with these files' texts. The instance "boot" has one event for each address, which
    it prints as a symbol and as a string. The top buffer has one event, at the first address.
tracedat.py newer FILE.dat
    Copies a compressed version 7 recording as trace-cmd 3.2 would have written it.
"""
import random
import struct
import sys
from pathlib import Path
from typing import BinaryIO, Iterable, Iterator

PAGE_SIZE = 4096
PAGE_HEADER_SIZE = 16
TYPE_TIME_STAMP = 31
EVENT_ID = 300
OPTION_DONE, OPTION_CPUSTAT, OPTION_BUFFER, OPTION_TRACECLOCK, OPTION_LAST_BOOT_INFO = 0, 2, 3, 4, 24
PAGE_FORMAT = (
    b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    b"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
    b"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
)
EVENT_FORMAT = (
    b"name: e\nID: %d\nformat:\n"
    b"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    b"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    b"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    b"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    b"\tfield:int v;\toffset:8;\tsize:4;\tsigned:1;\n\n"
    b'print fmt: "v=%%d", REC->v\n' % EVENT_ID
)


def pack_sized(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def pack_timestamp(ts: int) -> bytes:
    return struct.pack("<Q", ts << 5 & (1 << 64) - 1 | TYPE_TIME_STAMP)


def pack_page(times: list[int], first_value: int, lost: int) -> bytes:
    items = b"".join(
        pack_timestamp(ts) + struct.pack("<IHHii", 3, EVENT_ID, 0, 1, first_value + i)
        for i, ts in enumerate(times)
    )
    flags = (1 << 31 if lost else 0) | (1 << 30 if lost > 0 else 0)
    head = struct.pack("<QQ", times[0] if times else 1, len(items) | flags)
    content = head + items + struct.pack("<q", max(lost, 0))
    assert len(content) <= PAGE_SIZE
    return content.ljust(PAGE_SIZE, b"\0")


def write_v6_file(out: BinaryIO, prefix: bytes, sizes: list[int], suffix: bytes, pages: Iterable[bytes]) -> None:
    """prefix ends with "flyrecord"; suffix follows the CPU table."""
    used = len(prefix) + 16 * len(sizes) + len(suffix)
    offset = used + -used % PAGE_SIZE
    out.write(prefix)
    for size in sizes:
        out.write(struct.pack("<QQ", offset, size))
        offset += size
    out.write(suffix + bytes(-used % PAGE_SIZE))
    out.writelines(pages)


def pack_option(option_id: int, payload: bytes) -> bytes:
    return struct.pack("<HI", option_id, len(payload)) + payload


def format_stats(cpu: str, assignments: list[str]) -> bytes:
    values = {"read": 0, "overrun": 0, "dropped": 0, "oldest": 0}
    values |= {key: int(value) for key, value in (word.split("=") for word in assignments)}
    return (
        f"CPU: {cpu}\nentries: 0\noverrun: {values['overrun']}\ncommit overrun: 0\n"
        f"oldest event ts: {values['oldest'] / 1e9:12.6f}\nnow ts: 99.000000\n"
        f"dropped events: {values['dropped']}\nread events: {values['read']}\n\0"
    ).encode()


def write_described_file(lines: Iterable[str], out: BinaryIO) -> None:
    cpus: dict[int, list[bytes]] = {}
    options = clock_list = b""
    value = 0
    for words in filter(None, map(str.split, lines)):
        if words[0] == "option":
            options += pack_option(int(words[1]), bytes.fromhex("".join(words[2:])))
            continue
        if words[0] == "stats":
            options += pack_option(OPTION_CPUSTAT, format_stats(words[1], words[2:]))
            continue
        if words[0] == "clock":
            options += pack_option(OPTION_TRACECLOCK, b"")
            clock_list = pack_sized(f"[{words[1]}]\n".encode())
            continue
        times = [] if words[1] == "-" else [int(ts) for ts in words[1].split(",")]
        lost = int(words[2].removeprefix("lost=")) if len(words) > 2 else 0
        cpus.setdefault(int(words[0]), []).append(pack_page(times, value, lost))
        value += len(times)
    cpu_page_lists = [cpus.get(cpu, []) for cpu in range(max(cpus) + 1)]
    prefix = b"".join([
        b"\x17\x08\x44tracing6\0\0\x08", struct.pack("<I", PAGE_SIZE),
        b"header_page\0", pack_sized(PAGE_FORMAT), b"header_event\0", pack_sized(b""),
        struct.pack("<II", 0, 1), b"test\0", struct.pack("<I", 1), pack_sized(EVENT_FORMAT),
        struct.pack("<II", 0, 0), pack_sized(b"1 init\n"), struct.pack("<I", len(cpu_page_lists)),
        b"options  \0", options, b"\0\0flyrecord\0",
    ])
    write_v6_file(out, prefix, [PAGE_SIZE * len(cpu_pages) for cpu_pages in cpu_page_lists], clock_list, (p for cpu_pages in cpu_page_lists for p in cpu_pages))


def pack_section(section_id: int, body: bytes) -> bytes:
    return struct.pack("<HHIQ", section_id, 0, 0, len(body)) + body


def pack_address_page(addresses: list[int]) -> bytes:
    items = b"".join(struct.pack("<IHHiQ", 1 << 5 | 4, EVENT_ID, 0, 1, address) for address in addresses)
    return (struct.pack("<QQ", 1000, len(items)) + items).ljust(PAGE_SIZE, b"\0")


def build_last_boot_file(info: bytes, kallsyms: bytes, printk: bytes, modules: bytes, addresses: list[int]) -> bytes:
    event_format = EVENT_FORMAT.replace(b"int v;\toffset:8;\tsize:4;\tsigned:1", b"char * v;\toffset:8;\tsize:8;\tsigned:0")
    event_format = event_format.replace(b'"v=%d", REC->v', b'"%pS %s", REC->v, REC->v')
    parts = {
        16: b"header_page\0" + pack_sized(PAGE_FORMAT) + b"header_event\0" + pack_sized(b""),
        18: struct.pack("<I", 1) + b"test\0" + struct.pack("<I", 1) + pack_sized(event_format),
        19: struct.pack("<I", len(kallsyms)) + kallsyms,
        20: struct.pack("<I", len(printk)) + printk,
        21: pack_sized(b"1 init\n"),
        25: modules,
    }
    prefix = b"\x17\x08\x44tracing7\0\0\x08" + struct.pack("<I", PAGE_SIZE) + b"none\0\0"
    start = len(prefix) + 8
    body = options = b""
    for section_id, content in parts.items():
        options += pack_option(section_id, struct.pack("<Q", start + len(body)))
        body += pack_section(section_id, content)
    for name, values in (b"", addresses[:1]), (b"boot", addresses):
        offset = start + len(body)
        table = struct.pack("<IIIQQ", PAGE_SIZE, 1, 0, offset + 16, PAGE_SIZE)
        options += pack_option(OPTION_BUFFER, struct.pack("<Q", offset) + name + b"\0local\0" + table)
        body += pack_section(OPTION_BUFFER, pack_address_page(values))
    options += pack_option(OPTION_LAST_BOOT_INFO, b"boot:" + info + b"\0") + pack_option(OPTION_DONE, bytes(8))
    return prefix + struct.pack("<Q", start + len(body)) + body + pack_section(OPTION_DONE, options)


def find_time_fields(data: bytes) -> Iterator[tuple[int, int]]:
    """Yields the offset and bit shift of each absolute time in a page."""
    yield 0, 0
    offset = PAGE_HEADER_SIZE
    end = offset + (struct.unpack_from("<Q", data, 8)[0] & (1 << 27) - 1)
    while offset + 8 <= end:
        head, word = struct.unpack_from("<II", data, offset)
        kind = head & 31
        if kind == TYPE_TIME_STAMP:
            yield offset, 5
        offset += 4 + (word if kind in (0, 29) else 4 if kind > 29 else 4 * kind)


def repeat_pages(cpu_pages: list[bytes], times: int, period: int) -> Iterator[bytes]:
    fields = [list(find_time_fields(data)) for data in cpu_pages]
    pauses = random.Random(1)
    for repetition in range(times):
        # Random pauses make the repetitions distinguishable.
        start = repetition * period + pauses.randrange(period // 8 + 1)
        for data, locations in zip(cpu_pages, fields):
            copy = bytearray(data)
            for offset, shift in locations:
                old = struct.unpack_from("<Q", data, offset)[0]
                struct.pack_into("<Q", copy, offset, old + (start << shift))
            yield bytes(copy)


def write_repeated_file(data: bytes, times: int, out: BinaryIO) -> None:
    table = data.index(b"flyrecord\0") + 10
    count = struct.unpack_from("<I", data, data.index(b"options  \0") - 4)[0]
    locations = list(struct.iter_unpack("<QQ", data[table : table + 16 * count]))
    cpu_page_lists = [[data[p : p + PAGE_SIZE] for p in range(offset, offset + size, PAGE_SIZE)] for offset, size in locations]
    starts = [struct.unpack_from("<Q", p)[0] for cpu_pages in cpu_page_lists for p in cpu_pages]
    # A page's events are later than its timestamp, so the period is doubled.
    period = 2 * (max(starts) - min(starts))
    suffix = data[table + 16 * count : min(offset for offset, size in locations if size)].rstrip(b"\0")
    pages = (p for cpu_pages in cpu_page_lists for p in repeat_pages(cpu_pages, times, period))
    write_v6_file(out, data[:table], [size * times for _, size in locations], suffix, pages)


def add_chunk_counts_to_sizes(data: bytearray) -> bytearray:
    """Each CPU's size grows by its chunk count. The options must not be compressed."""
    section = struct.unpack_from("<Q", data, data.index(0, data.index(b"zstd\0") + 5) + 1)[0]
    offset = section + 16
    while section:
        option, size = struct.unpack_from("<HI", data, offset)
        start, offset = offset + 6, offset + 6 + size
        if option == OPTION_BUFFER:
            table = data.index(0, data.index(0, start + 8) + 1) + 9
            for field in range(table + 12, offset, 20):
                struct.pack_into("<Q", data, field, struct.unpack_from("<Q", data, field)[0] + 4)
        elif option == OPTION_DONE:
            section = struct.unpack_from("<Q", data, start)[0]
            offset = section + 16
    return data


if __name__ == "__main__":
    if sys.argv[1] == "pages":
        write_described_file(sys.stdin, sys.stdout.buffer)
    elif sys.argv[1] == "last-boot":
        info, kallsyms, printk, modules = (Path(name).read_bytes() for name in sys.argv[2:])
        addresses = [int(line, 16) for line in sys.stdin]
        sys.stdout.buffer.write(build_last_boot_file(info, kallsyms, printk, modules, addresses))
    elif sys.argv[1] == "newer":
        with open(sys.argv[2], "rb") as recording:
            sys.stdout.buffer.write(add_chunk_counts_to_sizes(bytearray(recording.read())))
    else:
        with open(sys.argv[2], "rb") as recording:
            write_repeated_file(recording.read(), int(sys.argv[3]), sys.stdout.buffer)
