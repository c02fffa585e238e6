"""What a filtered or skewed recording keeps of the model's events."""
import random
from dataclasses import dataclass, field, replace
from typing import Callable

from scenario import format_line
from sched_model import CPUS, Event

WAKE_EVENTS = "sched_waking", "sched_wakeup", "sched_wakeup_new"


@dataclass
class Recording:
    events: list[Event]
    skew_ns: int = 0
    traced_cpus: set[int] = field(default_factory=lambda: set(range(CPUS)))
    # The tasks of which it has every switch and wake-up.
    followed_pids: set[int] = field(default_factory=set)


def format_events(events: list[Event]) -> str:
    return "\n".join(format_line(e.ts, [e.stream, e.stream, e.cpu], e.pid, e.name, e.fields) for e in events)


def choose_pids(recording: Recording, generator: random.Random) -> set[int]:
    """One or two of the tasks with the most switch-ins."""
    pids = [e.fields["next_pid"] for e in recording.events if e.fields.get("next_pid")]
    return set(generator.sample(pids, generator.randint(1, 2)))


def keep_events(recording: Recording, predicate: Callable[[Event], bool]) -> None:
    recording.events = [e for e in recording.events if e.name == "print" or predicate(e)]


def filter_by_pid(recording: Recording, generator: random.Random) -> None:
    """As set_event_pid, which trace-cmd record -P and -F use."""
    pids = recording.followed_pids = choose_pids(recording, generator)
    keep_events(recording, lambda e: e.pid in pids or e.fields.get("next_pid") in pids
                or (e.name in WAKE_EVENTS and e.fields["pid"] in pids))


def filter_by_next_pid(recording: Recording, generator: random.Random) -> None:
    pids = choose_pids(recording, generator)
    keep_events(recording, lambda e: e.name != "sched_switch" or e.fields["next_pid"] in pids)


def filter_by_prev_pid(recording: Recording, generator: random.Random) -> None:
    pids = choose_pids(recording, generator)
    keep_events(recording, lambda e: e.name != "sched_switch" or e.pid in pids)


def filter_wakeups_by_pid(recording: Recording, generator: random.Random) -> None:
    pids = recording.followed_pids = choose_pids(recording, generator)
    keep_events(recording, lambda e: e.name not in WAKE_EVENTS or e.fields["pid"] in pids)


def drop_wakeups(recording: Recording, _: random.Random) -> None:
    keep_events(recording, lambda e: e.name not in WAKE_EVENTS)


def mask_cpu(recording: Recording, generator: random.Random) -> None:
    """As trace-cmd record -M."""
    recording.traced_cpus.remove(generator.randrange(CPUS))
    recording.events = [e for e in recording.events if e.cpu in recording.traced_cpus]


def skew_cpu(recording: Recording, generator: random.Random) -> None:
    cpu = generator.randrange(CPUS)
    recording.skew_ns = generator.choice([3_000, 20_000, 300_000])
    offset = generator.choice([-1, 1]) * recording.skew_ns
    shifted = [replace(e, ts=e.ts + offset * (e.cpu == cpu)) for e in recording.events]
    recording.events = sorted(shifted, key=lambda e: e.ts)


FAULTS = {
    "pid-filter": filter_by_pid,
    "next-filter": filter_by_next_pid,
    "prev-filter": filter_by_prev_pid,
    "wakeup-filter": filter_wakeups_by_pid,
    "no-wakeups": drop_wakeups,
    "cpu-mask": mask_cpu,
    "skew": skew_cpu,
}
