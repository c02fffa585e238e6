"""set_uname.py TEXT: copies a stream from standard input, with TEXT as every machine's uname."""
import sys

import msgpack


def set_uname(stream: bytes, uname: str) -> bytes:
    unpacker = msgpack.Unpacker(max_buffer_size=len(stream))
    unpacker.feed(stream)
    header = unpacker.unpack()
    for machine in header["machines"]:
        machine["uname"] = uname
    body = stream[unpacker.tell():]
    if header.pop("crc32", False):
        end_offset = body.rindex(b"\x83\xa4type\xa3end")
        body = body[:end_offset] + msgpack.packb({"type": "end", "count": msgpack.unpackb(body[end_offset:])["count"]})
    return bytes(msgpack.packb(header)) + body


if __name__ == "__main__":
    sys.stdout.buffer.write(set_uname(sys.stdin.buffer.read(), sys.argv[1]))
