"""A second implementation of the stream format, from format/README.md, on Python's msgpack.

records.py entries       prints a stream's entries: ts stream cpu pid event visible payload
records.py messages      prints its messages as JSON, with each bin as {"hex": ...}
records.py pack          writes such JSON lines as messages, without the end message's checksum
records.py write FORM    writes such entries as a stream of "rows" or "matrices"
"""
import json
import sys
from typing import Any, BinaryIO, Iterator

import msgpack

COLUMNS = ["ts", "stream", "cpu", "pid", "event", "visible", "size"]
Entry = tuple[list[int], bytes]


def unpack_column(base: int, deltas: bytes, count: int) -> list[int]:
    width = len(deltas) // count
    return [base + int.from_bytes(deltas[i * width : (i + 1) * width], "little") for i in range(count)]


def read_entries(source: BinaryIO) -> Iterator[Entry]:
    messages = msgpack.Unpacker(source)
    header = next(messages)
    assert header["type"] == "ksstream" and header["version"][0] == 1
    count = 0
    for message in messages:
        if isinstance(message, list):
            count += 1
            yield message[:6], message[6]
        elif message["type"] == "matrix":
            payloads, offset = next(messages), 0
            count += message["count"]
            columns = [unpack_column(message[c][0], message[c][1], message["count"]) for c in COLUMNS]
            for *numbers, size in zip(*columns):
                yield numbers, payloads[offset : offset + size]
                offset += size
        elif message["type"] == "end":
            assert message["count"] == count and next(messages, None) is None
            return
    raise SystemExit("no end message")


def pack_column(values: list[int], variant: int) -> list[Any]:
    """Any sufficient width is valid; variant selects one, so that tests cover them all."""
    base = min(values)
    widths = [w for w in (0, 1, 2, 4, 8) if max(values) - base < 1 << 8 * w]
    width = widths[variant % len(widths)]
    return [base, b"".join((value - base).to_bytes(width, "little") for value in values)]


def as_messages(entries: list[Entry], form: str) -> Iterator[Any]:
    stream_count = 1 + max((numbers[1] for numbers, _ in entries), default=-1)
    yield {"type": "ksstream", "version": [1, 0], "machines": [{}], "streams": [{}] * stream_count}
    if form == "rows":
        yield from ([*numbers, payload] for numbers, payload in entries)
    for index, first in enumerate(range(0, len(entries) if form == "matrices" else 0, 333)):
        batch = entries[first : first + 333]
        columns = zip(*([*numbers, len(payload)] for numbers, payload in batch))
        packed = {name: pack_column(list(values), index) for name, values in zip(COLUMNS, columns)}
        yield {"type": "matrix", "count": len(batch), **packed}
        yield b"".join(payload for _, payload in batch)
    yield {"type": "end", "count": len(entries)}


def parse_entry(line: str) -> Entry:
    tokens = line.split()
    return [int(token) for token in tokens[:6]], bytes.fromhex("".join(tokens[6:]))


def decode_hex_object(value: dict[str, Any]) -> Any:
    return bytes.fromhex(value["hex"]) if list(value) == ["hex"] else value


def main(command: str, form: str = "") -> None:
    if command == "entries":
        for numbers, payload in read_entries(sys.stdin.buffer):
            print(*numbers, payload.hex())
    elif command == "messages":
        for message in msgpack.Unpacker(sys.stdin.buffer):
            print(json.dumps(message, default=lambda data: {"hex": data.hex()}))
    elif command == "pack":
        for line in sys.stdin:
            message = json.loads(line, object_hook=decode_hex_object)
            if isinstance(message, dict) and message.get("type") == "end":
                message.pop("crc32", None)
            sys.stdout.buffer.write(msgpack.packb(message))
    else:
        for message in as_messages([parse_entry(line) for line in sys.stdin], form):
            sys.stdout.buffer.write(msgpack.packb(message))


if __name__ == "__main__":
    main(*sys.argv[1:])
