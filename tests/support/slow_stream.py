"""Rewrites the stream of rows on standard input as a slow source would send it.

slow_stream.py convert KIND           writes it at once
slow_stream.py feed KIND COMMAND      sends 100 entries to the shell command, 5 ms apart, and keeps its
                                      input open until it prints the marker entry. Prints the delay in ms.

KIND is "spans" (the header as it is), "spanless" (without CPUs) or "live" (with watermarks too).
"""
import os
import select
import subprocess
import sys
import time
from typing import Any, Iterator

import msgpack

TIMEOUT_SECONDS = 60
MARKER_PID = 4242424
MARKER_INDEX = 90
QUIET_NS = 10**9


def convert_messages(kind: str, messages: list[Any]) -> Iterator[Any]:
    header = messages[0]
    for stream in header["streams"] if kind != "spans" else []:
        stream.pop("cpus", None)
    for machine in header["machines"]:
        machine["live"] = kind == "live"
    for index, message in enumerate(messages):
        if kind == "live" and isinstance(message, list) and index % 7 == 0:
            yield {"type": "watermark", "ts": message[0]}
        yield message


def wait_for_marker(fd: int) -> None:
    output = b""
    while str(MARKER_PID).encode() not in output:
        part = os.read(fd, 1 << 16) if select.select([fd], [], [], TIMEOUT_SECONDS)[0] else b""
        if not part:
            raise SystemExit("the marker entry did not arrive while the input was open")
        output += part


def feed_command(kind: str, command: str, messages: list[Any]) -> None:
    header = next(convert_messages(kind, messages))
    entries = [message for message in messages if isinstance(message, list)][:100]
    # Trace time advances as the feed's does, or faster, so no stage waits for later evidence.
    for index, entry in enumerate(entries):
        entry[0] += index * 50_000_000
    if kind == "live":
        del entries[MARKER_INDEX + 1 :]
    entries[MARKER_INDEX][3:] = [MARKER_PID, 60000, 255, b""]
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        child.stdin.write(msgpack.packb(header))
        for entry in entries:
            time.sleep(0.005)
            child.stdin.write(msgpack.packb(entry))
            child.stdin.flush()
        if kind == "live":
            child.stdin.write(msgpack.packb({"type": "watermark", "ts": entries[-1][0] + QUIET_NS}))
        # The first byte of the next message must not block the flush.
        end = msgpack.packb({"type": "end", "count": len(entries)})
        child.stdin.write(end[:1])
        child.stdin.flush()
        start = time.monotonic()
        wait_for_marker(child.stdout.fileno())
        print(round((time.monotonic() - start) * 1000))
        child.communicate(end[1:], TIMEOUT_SECONDS)
    sys.exit(child.returncode)


def main(action: str, kind: str, command: str = "") -> None:
    messages = list(msgpack.Unpacker(sys.stdin.buffer))
    if action == "feed":
        feed_command(kind, command, messages)
    for message in convert_messages(kind, messages):
        sys.stdout.buffer.write(msgpack.packb(message))


main(*sys.argv[1:])
