"""Turns a table of events into JSON Lines for ks-pack. A row is

    MICROSECONDS [[MACHINE:]STREAM:]CPU PID EVENT [VALUE]... [FIELD=VALUE]...

where the values without a name are those of POSITIONAL.
"""
import json
import shlex
import sys
from typing import Any

POSITIONAL = {
    "sched_switch": ["prev_state", "next_pid"],
    "sched_waking": ["pid", "target_cpu"],
    "sched_wakeup": ["pid", "target_cpu"],
    "sched_wakeup_new": ["pid", "target_cpu"],
    "sched_migrate_task": ["pid", "orig_cpu", "dest_cpu"],
    "irq_handler_entry": ["name"],
    "softirq_entry": ["vec"],
    "kvm_exit": ["exit_reason"],
}


def format_line(ts: int, location: list[int], pid: int, event: str, fields: dict[str, Any]) -> str:
    where = dict(zip(("cpu", "stream", "machine"), reversed(location)))
    return json.dumps({"ts": ts, **where, "pid": pid, "event": event, "fields": fields})


def parse_value(word: str) -> int | str:
    try:
        return int(word, 0)
    except ValueError:
        return word


def convert_row(row: list[str]) -> str:
    time, location, pid, event, *words = row
    named = [word.split("=", 1) for word in words if "=" in word]
    unnamed = zip(POSITIONAL.get(event, []), (word for word in words if "=" not in word))
    fields = {name: parse_value(word) for name, word in [*unnamed, *named]}
    return format_line(int(time) * 1000, [int(n) for n in location.split(":")], int(pid), event, fields)


if __name__ == "__main__":
    for text in sys.stdin:
        if text.strip():
            print(convert_row(shlex.split(text)))
