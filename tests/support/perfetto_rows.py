"""Decodes a Perfetto trace on standard input, with Google's protobuf library, to JSON Lines.

Each row has a "row" key: event, run, slice, thread or loss. Runs and slices are put
together as Perfetto does it, and what Perfetto would count as an import error is fatal.
"""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore

Row = dict[str, object]
# The message classes are made at run time.
Message = Any
# Perfetto 58 keeps the first name of a track with any other sibling_merge_behavior.
MERGE_BEHAVIOR_NONE = 2


def parse(data: bytes) -> Message:
    compiled = subprocess.check_output(
        ["protoc", "-o/dev/stdout", "perfetto_reader.proto"], cwd=Path(__file__).parent
    )
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    return message_factory.GetMessages(files)["Trace"].FromString(data)


def values(fields: Iterable[Message]) -> Row:
    return {field.name: getattr(field, field.WhichOneof("value")) for field in fields}


def event_row(event: Message) -> Row:
    kind = event.WhichOneof("event")
    body = getattr(event, kind)
    row: Row = {"row": "event", "ts": event.timestamp, "pid": event.pid}
    if kind == "generic":
        return row | {"event": body.event_name, "typed": False, "fields": values(body.field)}
    fields = {name: getattr(body, name) for name in body.DESCRIPTOR.fields_by_name}
    return row | {"event": kind, "typed": True, "fields": fields}


def cpu_rows(events: list[Message]) -> Iterator[Row]:
    last = None
    for event in sorted(events, key=lambda event: int(event.timestamp)):
        yield event_row(event)
        if not event.HasField("sched_switch"):
            continue
        switch = event.sched_switch
        if last is not None:
            assert last.sched_switch.next_pid == switch.prev_pid, f"mismatched switch: {event}"
            yield {
                "row": "run",
                "ts": last.timestamp,
                "end": event.timestamp,
                "pid": switch.prev_pid,
                "comm": switch.prev_comm,
                "state": switch.prev_state,
            }
        last = event


def track_rows(packets: list[Message], may_nest: bool) -> Iterator[Row]:
    begun: list[Row] = []
    for packet in sorted(packets, key=lambda packet: int(packet.timestamp)):
        event = packet.track_event
        args = values(event.debug_annotations)
        row: Row = {"row": "slice", "ts": packet.timestamp, "name": event.name, "args": args}
        if event.type == event.TYPE_INSTANT:
            yield row
        elif event.type == event.TYPE_SLICE_BEGIN:
            assert may_nest or not begun, f"overlapping slices: {packet}"
            begun.append(row | {"depth": len(begun)} if may_nest else row)
        else:
            assert begun, f"an end without a begin: {packet}"
            yield begun.pop() | {"end": packet.timestamp, "end_args": args}
    yield from begun


def rows(trace: Message) -> Iterator[Row]:
    cpus: dict[tuple[int, int], list[Message]] = defaultdict(list)
    slices: dict[tuple[int, int], list[Message]] = defaultdict(list)
    tracks: dict[tuple[int, int], Message] = {}
    for packet in trace.packet:
        machine, bundle = packet.machine_id, packet.ftrace_events
        assert packet.trusted_packet_sequence_id
        cpus[machine, bundle.cpu] += bundle.event
        if bundle.lost_events:
            yield {"row": "loss", "machine": machine, "cpu": bundle.cpu}
        for thread in packet.process_tree.threads:
            yield {"row": "thread", "machine": machine, "pid": thread.tid, "comm": thread.name, "tgid": thread.tgid}
        if packet.HasField("track_descriptor"):
            descriptor = packet.track_descriptor
            key = (machine, descriptor.uuid)
            if key not in tracks or descriptor.sibling_merge_behavior == MERGE_BEHAVIOR_NONE:
                tracks[key] = descriptor
        if packet.HasField("track_event"):
            slices[machine, packet.track_event.track_uuid].append(packet)
    for (machine, cpu), events in cpus.items():
        yield from (row | {"machine": machine, "cpu": cpu} for row in cpu_rows(events))
    for (machine, uuid), packets in slices.items():
        track = tracks[machine, uuid]
        place = {"track": track.name, "group": tracks[machine, track.parent_uuid].name}
        may_nest = place["group"].startswith("Spans")
        yield from (row | place | {"machine": machine} for row in track_rows(packets, may_nest))


for line in rows(parse(sys.stdin.buffer.read())):
    print(json.dumps(line))
