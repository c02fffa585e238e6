"""span_trials.py SEED...: simulates nested spans, and checks ks-span, ks-histo and ks-export.

Each trace is checked whole, and again with random gaps.
"""
import json
import random
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scenario import format_line

BIN_SIZE = 50
# The kinds that can occur directly within each kind.
CHILDREN: dict[str, list[str]] = {
    "": ["marker", "syscall", "softirq", "irq"],
    "marker": ["marker", "marker", "syscall", "irq"],
    "syscall": ["lock", "softirq", "irq"],
    "lock": ["irq"],
    "softirq": ["timer", "irq"],
    "timer": [],
    "irq": ["timer"],
}
Event = tuple[int, int, int, str, dict[str, Any]]


@dataclass
class Span:
    pid: int
    kind: str
    start: int
    end: int = 0
    self_duration: int = 0
    name: str = ""
    depth: int = 0


@dataclass
class Task:
    """It runs on the CPU whose number is its pid."""

    pid: int
    generator: random.Random
    now: int = 1000
    events: list[Event] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    def record(self, event: str, fields: dict[str, Any]) -> None:
        self.events.append((self.now, self.pid, self.pid, event, fields))

    def advance(self) -> int:
        step = self.generator.choice([0, 0, 1, 5, 40])
        self.now += step
        return step

    def simulate(self, kind: str, level: int, depth: int) -> None:
        span = Span(self.pid, kind, self.now, name=f"m{len(self.events)}", depth=depth)
        begin, begin_fields, end, end_fields = get_events(span, self.generator.randrange(1, 9))
        self.record(begin, begin_fields)
        span.self_duration = self.advance()
        for _ in range(self.generator.randrange(4) if CHILDREN[kind] and level < 5 else 0):
            child = self.generator.choice(CHILDREN[kind])
            self.simulate(child, level + 1, depth + 1 if child == kind else 0)
            span.self_duration += self.advance()
        self.record(end, end_fields)
        span.end = self.now
        self.spans.append(span)


def get_events(span: Span, key: int) -> tuple[str, dict[str, Any], str, dict[str, Any]]:
    events: dict[str, tuple[str, dict[str, Any], str, dict[str, Any]]] = {
        "marker": ("print", {"buf": f"B|1|{span.name}\n"}, "print", {"buf": "E|1\n"}),
        "syscall": ("sys_enter", {"id": key}, "sys_exit", {"id": key, "ret": 1}),
        "lock": ("contention_begin", {"lock_addr": key, "flags": 1}, "contention_end", {"lock_addr": key}),
        "softirq": ("softirq_entry", {"vec": key}, "softirq_exit", {"vec": key}),
        "timer": ("hrtimer_expire_entry", {"hrtimer": key, "function": 1}, "hrtimer_expire_exit", {"hrtimer": key}),
        "irq": ("irq_handler_entry", {"irq": key, "name": "eth"}, "irq_handler_exit", {"irq": key}),
    }
    return events[span.kind]


def run_pipeline(command: str, data: bytes) -> bytes:
    result = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=data, capture_output=True)
    assert not result.returncode, result.stderr
    return result.stdout


def read_rows(command: str, stream: bytes) -> list[Any]:
    return [json.loads(line) for line in run_pipeline(command, stream).splitlines()]


def derive_spans(events: list[Event]) -> bytes:
    lines = []
    for ts, cpu, pid, event, fields in sorted(events, key=lambda event: event[:2]):
        line = json.loads(format_line(ts, [cpu], pid, event, fields))
        lines.append(json.dumps(line | {"system": "ks"} if event.startswith("lost") else line))
    return run_pipeline("ks-pack | ks-span", "\n".join(lines).encode())


def list_samples(stream: bytes) -> list[tuple[int, str, int, int, int]]:
    return sorted(
        (row["pid"], row["fields"]["kind"], row["ts"], row["fields"]["duration"], row["fields"]["self_duration"])
        for row in read_rows("ks-dump --format jsonl", stream)
        if row["event"] == "span"
    )


def describe_span(span: Span) -> tuple[int, str, int, int, int]:
    return (span.pid, span.kind, span.end, span.end - span.start, span.self_duration)


def check_bins(stream: bytes, spans: list[Span]) -> None:
    covered = {(span.pid, ts) for span in spans for ts in range(span.start, span.end)}
    last = max(span.end for span in spans) // BIN_SIZE * BIN_SIZE + BIN_SIZE
    count = (last - 1000) // BIN_SIZE
    rows = read_rows(f"ks-histo --by task --from 1000 --to {last} --bins {count} --format jsonl", stream)
    assert sum(row["interval_time"] for row in rows) == len(covered)
    for row in rows:
        start = 1000 + row["bin"] * BIN_SIZE
        expected = sum((row["pid"], ts) in covered for ts in range(start, start + BIN_SIZE))
        assert row["interval_time"] == expected, row


def check_slices(stream: bytes, spans: list[Span]) -> None:
    rows = read_rows(f"ks-export | {sys.executable} {Path(__file__).parent}/perfetto_rows.py", stream)
    slices = [row for row in rows if row.get("group") == "Spans"]
    assert sorted((row["args"]["kind"], row["ts"], row["end"]) for row in slices) == sorted(
        (span.kind, span.start, span.end) for span in spans
    )
    assert sorted(
        (row["name"], row["ts"], row["end"], row["depth"])
        for row in slices
        if row["args"]["kind"] == "marker" and row["end"] > row["ts"]
    ) == sorted((s.name, s.start, s.end, s.depth) for s in spans if s.kind == "marker" and s.end > s.start)


def check_gaps(generator: random.Random, tasks: list[Task]) -> None:
    events: list[Event] = []
    gaps = []
    for task in tasks:
        first = generator.randrange(1, len(task.events) - 30)
        end = first + generator.randrange(1, 30)
        gap = (task.events[first - 1][0], task.events[end][0])
        marks: list[Event] = [
            (gap[0], task.pid, task.pid, "lost_begin", {}),
            (gap[1], task.pid, task.pid, "lost", {"count": end - first}),
        ]
        events += task.events[:first] + marks + task.events[end:]
        gaps.append(gap)
    samples = list_samples(derive_spans(events))
    spans = [span for task in tasks for span in task.spans]
    false_samples = {sample[:4] for sample in samples} - {describe_span(span)[:4] for span in spans}
    assert not false_samples, false_samples
    intact = {describe_span(s) for s in spans if all(s.end < first or s.start > last for first, last in gaps)}
    assert intact <= set(samples), intact - set(samples)


def run_trial(seed: int) -> None:
    generator = random.Random(seed)
    tasks = [Task(pid, generator) for pid in (1, 2)]
    for task in tasks:
        for _ in range(150):
            task.simulate(generator.choice(CHILDREN[""]), 0, 0)
            task.advance()
    spans = [span for task in tasks for span in task.spans]
    stream = derive_spans([event for task in tasks for event in task.events])
    assert list_samples(stream) == sorted(map(describe_span, spans))
    check_bins(stream, spans)
    check_slices(stream, spans)
    for _ in range(5):
        check_gaps(generator, tasks)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print("seed", argument)
        run_trial(int(argument))
