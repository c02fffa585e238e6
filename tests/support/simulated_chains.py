"""A priority scheduler with locks, pipes, timers and forks, which knows why each task is delayed.

simulated_chains.py FIRST_SEED LAST_SEED

For each seed it runs ks-why on a trace, and fails if the causes and waker chains of a sleep, run,
span or range differ from the simulation's. It stores every task's state between each two events,
and resolves each such step separately.
"""
import json
import random
import subprocess
import sys
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

EVENT_COUNT = 700
MAX_TASK_COUNT = 14
LOCK_COUNT = PIPE_COUNT = 3

# The kind, the pid or name, and the pids of the wakers.
Cause = tuple[str, int | str, tuple[int, ...]]


@dataclass(eq=False)
class Sleep:
    resource: str
    ended_by: "Task | str" = "the end of the trace"


@dataclass(eq=False)
class Task:
    pid: int
    prio: int
    cpu: int
    parent: "Task | None"
    sleep: Sleep | None = None
    locks: list[int] = field(default_factory=list)
    is_in_span: bool = False
    has_exited: bool = False


class Simulation:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        cpu_count = self.random.randint(1, 3)
        self.priorities = self.random.sample(range(1, 99), MAX_TASK_COUNT)
        self.tasks: list[Task] = []
        self.current: list[Task | None] = [None] * cpu_count
        self.interrupts: list[str | None] = [None] * cpu_count
        self.lock_owners: dict[int, Task] = {}
        self.pipe_sizes = [0] * PIPE_COUNT
        self.lines: list[str] = []
        self.times: list[int] = []
        self.states: list[dict[Task, Sleep | tuple[str, int | str]]] = []
        for cpu in range(cpu_count):
            self.create_task(cpu, None)
            self.schedule(cpu, "R")
        self.start = self.times[-1]
        while len(self.times) < EVENT_COUNT:
            self.step(self.random.randrange(cpu_count))

    def create_task(self, cpu: int, parent: Task | None) -> Task:
        self.tasks.append(Task(100 + len(self.tasks), self.priorities.pop(), cpu, parent))
        return self.tasks[-1]

    def get_state(self, task: Task) -> Sleep | tuple[str, int | str]:
        current, interrupt = self.current[task.cpu], self.interrupts[task.cpu]
        if task.has_exited:
            return "unknown", "the task had exited"
        if task.sleep:
            return task.sleep
        if interrupt:
            return "irq", interrupt
        if not current:
            return "idle", 0
        return "running" if current is task else "task", current.pid

    def emit(self, cpu: int, recorder: Task | None, event: str, **fields: Any) -> None:
        """Call it after the state has changed."""
        self.times.append((self.times[-1] if self.times else 10**9) + self.random.randint(1, 50_000))
        self.states.append({task: self.get_state(task) for task in self.tasks})
        self.lines.append(json.dumps({"ts": self.times[-1], "cpu": cpu, "pid": recorder.pid if recorder else 0,
                                      "event": event, "fields": fields}))

    def pick_task(self, cpu: int) -> Task | None:
        runnable = [task for task in self.tasks if task.cpu == cpu and not task.sleep and not task.has_exited]
        return min(runnable, key=lambda task: task.prio) if runnable else None

    def schedule(self, cpu: int, state: str) -> None:
        previous = self.current[cpu]
        task = self.current[cpu] = self.pick_task(cpu)
        previous_prio = previous.prio if previous else 120
        self.emit(cpu, previous, "sched_switch", prev_state=state, prev_prio=previous_prio,
                  next_pid=task.pid if task else 0, next_prio=task.prio if task else 120)

    def block(self, task: Task, resource: str) -> None:
        task.sleep = Sleep(resource)
        self.schedule(task.cpu, "S")

    def wake_one(self, cpu: int, resource: str, ended_by: Task | str) -> Task | None:
        sleepers = [task for task in self.tasks if task.sleep and task.sleep.resource.startswith(resource)]
        if not sleepers:
            return None
        task = self.random.choice(sleepers)
        assert task.sleep
        task.sleep.ended_by, task.sleep = ended_by, None
        if resource.startswith("lock"):
            self.lock_owners[int(resource[4:])] = task
            task.locks.append(int(resource[4:]))
        self.emit(cpu, self.current[cpu], "sched_waking", pid=task.pid, prio=task.prio, target_cpu=task.cpu)
        return task

    def take_interrupt(self, cpu: int) -> None:
        current = self.current[cpu]
        name = self.interrupts[cpu] = self.random.choice(["clock", "clock", "disk"])
        self.emit(cpu, current, "irq_handler_entry", name=name)
        if name == "clock":
            self.emit(cpu, current, "hrtimer_expire_entry", function="hrtimer_wakeup")
            self.wake_one(cpu, "timer", "timer hrtimer_wakeup")
            self.emit(cpu, current, "hrtimer_expire_exit")
        elif self.random.random() < 0.3:
            self.wake_one(cpu, "pipe", "irq disk")
        self.interrupts[cpu] = None
        self.emit(cpu, current, "irq_handler_exit")

    def use_lock(self, task: Task) -> None:
        """Locks are taken in ascending order, so there is no deadlock."""
        lock = self.random.randrange(LOCK_COUNT)
        if task.locks and lock <= task.locks[-1]:
            lock = task.locks.pop()
            del self.lock_owners[lock]
            self.wake_one(task.cpu, f"lock{lock}", task)
        elif lock in self.lock_owners:
            self.block(task, f"lock{lock}")
        else:
            self.lock_owners[lock] = task
            task.locks.append(lock)

    def run_task(self, task: Task) -> None:
        action = self.random.choices(["lock", "read", "write", "timer", "mark", "fork", "exit"],
                                     [30, 10, 12, 5, 8, 5, 1])[0]
        pipe = self.random.randrange(PIPE_COUNT)
        if action == "lock":
            self.use_lock(task)
        elif action == "read" and self.pipe_sizes[pipe]:
            self.pipe_sizes[pipe] -= 1
        elif action in ("read", "timer"):
            self.block(task, "timer" if action == "timer" else f"pipe{pipe}")
        elif action == "write" and not self.wake_one(task.cpu, f"pipe{pipe}", task):
            self.pipe_sizes[pipe] = 1
        elif action == "mark":
            task.is_in_span = not task.is_in_span
            self.emit(task.cpu, task, "request_begin" if task.is_in_span else "request_end")
        elif action == "fork" and self.priorities:
            child = self.create_task(self.random.randrange(len(self.current)), task)
            self.emit(task.cpu, task, "sched_wakeup_new", pid=child.pid, prio=child.prio, target_cpu=child.cpu)
        elif action == "exit" and task.parent and not task.locks and not task.is_in_span:
            task.has_exited = True
            self.schedule(task.cpu, "X")

    def step(self, cpu: int) -> None:
        task = self.current[cpu]
        if task is not self.pick_task(cpu):
            self.schedule(cpu, "R")
        elif not task or self.random.random() < 0.05:
            self.take_interrupt(cpu)
        else:
            self.run_task(task)

    def resolve_cause(self, task: Task, index: int) -> Cause:
        chain: tuple[int, ...] = ()
        while True:
            state = self.states[index].get(task)
            if isinstance(state, tuple):
                return *state, chain
            ended_by = state.ended_by if state else task.parent
            if isinstance(ended_by, str):
                return "sleep", ended_by, chain
            assert ended_by
            task = ended_by
            chain += (task.pid,)

    def get_causes(self, pid: int, start: int, end: int) -> Counter[Cause]:
        causes: Counter[Cause] = Counter()
        for index in range(max(bisect_left(self.times, start) - 1, 0), bisect_left(self.times, end)):
            duration = min(self.times[index + 1], end) - max(self.times[index], start)
            if duration > 0:
                causes[self.resolve_cause(self.tasks[pid - 100], index)] += duration
        return causes

    def count_sleeps(self) -> int:
        return len({state for states in self.states for state in states.values() if isinstance(state, Sleep)})


def run_program(command: list[str], data: bytes) -> bytes:
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def check_explanations(simulation: Simulation, stream: bytes, *options: str) -> list[dict[str, Any]]:
    output = run_program(["ks-why", "--top", "all", "--format", "jsonl", *options], stream)
    explanations = [json.loads(line) for line in output.splitlines()]
    for explanation in explanations:
        if explanation["start"] < simulation.start:
            continue
        actual: Counter[Cause] = Counter()
        for cause in explanation["causes"]:
            identity = cause["comm"] if cause["pid"] is None else cause["pid"]
            actual[cause["kind"], identity, tuple(waker["pid"] for waker in cause["waker_chain"])] += cause["duration"]
        expected = simulation.get_causes(explanation["pid"], explanation["start"], explanation["ts"])
        assert actual == expected, (f"{options} of pid {explanation['pid']} from {explanation['start']}: "
                                    f"unexpected {actual - expected}, missing {expected - actual}")
    return explanations


def check_seed(seed: int) -> int:
    """Returns the length of the longest chain."""
    simulation = Simulation(seed)
    stream = run_program(["ks-pack"], "\n".join(simulation.lines).encode())
    sleeps = check_explanations(simulation, stream, "--sleeps")
    assert len(sleeps) == simulation.count_sleeps(), f"{len(sleeps)} sleeps, expected {simulation.count_sleeps()}"
    assert check_explanations(simulation, stream, "--runs"), "no runs"
    start, end = sorted(simulation.random.sample(range(simulation.start, simulation.times[-1]), 2))
    assert check_explanations(simulation, stream, "--range", f"{start},{end}"), "no ranges"
    spans = run_program(["ks-span", "--begin", "request_begin", "--end", "request_end"], stream)
    assert check_explanations(simulation, spans), "no spans"
    return max(len(cause["waker_chain"]) for sleep in sleeps for cause in sleep["causes"])


def main(first: str, last: str) -> None:
    max_length = 0
    for seed in range(int(first), int(last) + 1):
        try:
            max_length = max(max_length, check_seed(seed))
        except AssertionError as error:
            sys.exit(f"seed {seed}: {error}")
    print(max_length)


if __name__ == "__main__":
    main(*sys.argv[1:])
