"""short_tasks.py COUNT [host]: writes a stream in which COUNT tasks with distinct pids each run once and die.

Standard input is a stream whose header has the scheduler's formats. Task 1000, the first, is named
"first". At the end its pid records an event that states no name, and is then reused by "second".
With "host", the machine is the host of the input's, and the tasks' parent runs its vCPU 0.
"""
import re
import sys
from typing import Any

import msgpack

FIRST_PID = 1000
PARENT_PID = 7
STEP_NS = 3000
STATE_DEAD = 16
PID_PLACEHOLDER = b"~~~~"
UNKNOWN_EVENT_ID = 65000


def encode_event(formats: dict[str, Any], name: str, **values: int | bytes) -> tuple[int, bytes]:
    payload = bytearray()
    for field, offset, size in re.findall(r"(\w+)(?:\[\w*\])?;\s*offset:(\d+);\s*size:(\d+)", formats[name]["text"]):
        value = values.get(field, 0)
        payload = payload.ljust(int(offset), b"\0")
        payload += value.ljust(int(size), b"\0") if isinstance(value, bytes) else value.to_bytes(int(size), "little")
    return formats[name]["id"], bytes(payload)


def encode_life(formats: dict[str, Any], comm: bytes) -> list[tuple[int, bytes]]:
    pid = PID_PLACEHOLDER
    return [
        encode_event(formats, "sched_wakeup_new", comm=comm, pid=pid, prio=120),
        encode_event(formats, "sched_switch", prev_comm=b"sh", prev_pid=PARENT_PID, next_comm=comm, next_pid=pid),
        encode_event(formats, "sched_switch", prev_comm=comm, prev_pid=pid, prev_state=STATE_DEAD,
                     next_comm=b"sh", next_pid=PARENT_PID),
    ]


def main(task_count: int, is_host: bool) -> None:
    header, *_ = msgpack.Unpacker(sys.stdin.buffer)
    formats = {format["name"]: format for format in header["formats"]}
    header["streams"] = [{"cpus": [{"id": 0, "span": [0, (3 * task_count + 3) * STEP_NS]}]}]
    header["machines"][0].pop("tasks", None)
    if is_host:
        machine = header["machines"][0]
        machine["guests"] = [{"name": "guest", "trace_id": machine["trace_id"], "vcpus": [{"cpu": 0, "pid": PARENT_PID}]}]
        machine["trace_id"] = 1
    write = sys.stdout.buffer.write
    packer = msgpack.Packer()
    write(packer.pack(header))
    count = 0

    def write_entry(pid: int, event: int, payload: bytes) -> None:
        nonlocal count
        write(packer.pack([count * STEP_NS, 0, 0, pid, event, 255, payload]))
        count += 1

    def write_life(pid: int, life: list[tuple[int, bytes]]) -> None:
        for current_pid, (event, payload) in zip((PARENT_PID, PARENT_PID, pid), life):
            write_entry(current_pid, event, payload.replace(PID_PLACEHOLDER, pid.to_bytes(4, "little")))

    write_life(FIRST_PID, encode_life(formats, b"first"))
    job = encode_life(formats, b"job")
    for pid in range(FIRST_PID + 1, FIRST_PID + task_count):
        write_life(pid, job)
    write_entry(FIRST_PID, UNKNOWN_EVENT_ID, bytes(8))
    write_life(FIRST_PID, encode_life(formats, b"second"))
    write(packer.pack({"type": "end", "count": count}))


main(int(sys.argv[1]), sys.argv[2:] == ["host"])
