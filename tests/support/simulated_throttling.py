"""A priority scheduler with CPU budgets, which knows when each task is throttled.

simulated_throttling.py FIRST_SEED LAST_SEED [unlimited] [no_timers] [stalls] [fair_server]

    unlimited    budget timers expire, but no budget runs out
    no_timers    only the scheduler's events are recorded
    stalls       a CPU sometimes takes interrupts without rescheduling
    fair_server  as in Linux 6.12, a fair task sometimes runs before real-time tasks

For each seed it runs ks-why on a trace, and fails if the causes differ from the simulation's.
"""
import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from set_uname import set_uname

CPU_COUNT = 2
STEP_COUNT = 3000
STEP_NS = 100_000
EVENT_NS = 1000
STEPS_PER_TICK = 10
FAIR_PRIO = 120
FLAG_NEED_RESCHED, FLAG_HARDIRQ = 0x04, 0x08


@dataclass
class Budget:
    timer_function: str
    runtime_steps: int
    period_steps: int
    used_steps: int = 0
    is_exhausted: bool = False


@dataclass
class Wait:
    start: int
    holders: Counter[str] = field(default_factory=Counter)  # by "kind pid"
    throttled_ns: int = 0
    bypassed_ns: int = 0  # throttled, while the CPU idled or ran a lower priority
    stalled_ns: int = 0


@dataclass
class Task:
    pid: int
    prio: int
    cpu: int
    budget: Budget | None
    wake_step: int
    remaining_steps: int = 0  # 0 while it sleeps
    wait: Wait | None = None

    def is_throttled(self) -> bool:
        return bool(self.budget and self.budget.is_exhausted)


@dataclass
class Cpu:
    task: Task | None = None
    in_interrupt: bool = False
    stall_steps: int = 0
    server_steps: int = 0


class Simulation:
    def __init__(self, seed: int, options: tuple[str, ...]) -> None:
        self.random, self.options = random.Random(seed), options
        self.now = 0
        self.lines: list[str] = []
        self.waits: dict[tuple[int, int, int], Wait] = {}
        self.cpus = [Cpu() for _ in range(CPU_COUNT)]
        realtime = self.create_budget("sched_rt_period_timer")
        cgroup = self.create_budget("sched_cfs_period_timer")
        deadline = self.create_budget("dl_task_timer")
        # The fair server replaces real-time throttling.
        has_server = "fair_server" in options
        self.budgets = [cgroup, deadline] + [realtime] * (not has_server)
        self.tasks = [Task(10, -1, 1, deadline, 5)]
        for cpu in range(CPU_COUNT):
            classes = [(19, None if has_server else realtime), (49, None if has_server else realtime),
                       (FAIR_PRIO, cgroup), (FAIR_PRIO, None)]
            for prio, budget in classes:
                self.tasks.append(Task(10 + len(self.tasks), prio, cpu, budget, self.random.randint(1, 50)))

    def create_budget(self, timer_function: str) -> Budget:
        period_steps = self.random.randint(100, 250)
        runtime_steps = STEP_COUNT if "unlimited" in self.options else period_steps // 8
        return Budget(timer_function, runtime_steps, period_steps)

    def advance_to(self, ts: int) -> None:
        elapsed, self.now = ts - self.now, ts
        for task in self.tasks:
            if not task.wait:
                continue
            cpu = self.cpus[task.cpu]
            if cpu.in_interrupt and "no_timers" not in self.options:
                task.wait.holders["irq None"] += elapsed
            else:
                task.wait.holders[f"task {cpu.task.pid}" if cpu.task else "idle 0"] += elapsed
            if task.is_throttled():
                task.wait.throttled_ns += elapsed
                if not cpu.task or task.prio < min(cpu.task.prio, FAIR_PRIO):
                    task.wait.bypassed_ns += elapsed
            elif cpu.stall_steps:
                task.wait.stalled_ns += elapsed

    def pick_task(self, number: int) -> Task | None:
        cpu = self.cpus[number]
        eligible = [t for t in self.tasks if t.cpu == number and t.remaining_steps and not t.is_throttled()]

        def get_rank(task: Task) -> tuple[int, bool]:
            return 0 if cpu.server_steps and task.prio == FAIR_PRIO else task.prio, task is not cpu.task

        return min(eligible, key=get_rank) if eligible else None

    def emit(self, number: int, event: str, **fields: Any) -> None:
        cpu = self.cpus[number]
        self.advance_to(self.now + EVENT_NS)
        flags = FLAG_HARDIRQ * ("irq_handler" in event or cpu.in_interrupt)
        flags |= FLAG_NEED_RESCHED * (self.pick_task(number) is not cpu.task)
        if event.startswith("sched_") or "no_timers" not in self.options:
            self.lines.append(json.dumps({"ts": self.now, "cpu": number, "pid": cpu.task.pid if cpu.task else 0,
                                          "event": event, "fields": fields, "common_flags": flags}))

    def take_interrupt(self, number: int, step: int) -> None:
        woken = [t for t in self.tasks if t.cpu == number and t.wake_step == step]
        # All budget timers expire on CPU 0, and release tasks on both CPUs.
        refilled = [b for b in self.budgets if number == 0 and step % b.period_steps == 0]
        if not woken and not refilled and step % STEPS_PER_TICK:
            return
        self.emit(number, "irq_handler_entry", name="timer")
        self.cpus[number].in_interrupt = True
        for budget in refilled:
            self.emit(number, "hrtimer_expire_entry", function=budget.timer_function)
            budget.used_steps, budget.is_exhausted = 0, False
        for task in woken:
            self.emit(number, "sched_waking", pid=task.pid, prio=task.prio, target_cpu=number)
            task.wait, task.remaining_steps = Wait(self.now), self.random.randint(1, 30)
            self.emit(number, "sched_wakeup", pid=task.pid, prio=task.prio, target_cpu=number)
        self.emit(number, "irq_handler_exit")
        self.cpus[number].in_interrupt = False

    def schedule(self, number: int, step: int) -> None:
        cpu = self.cpus[number]
        previous = cpu.task
        if previous:
            previous.remaining_steps -= 1
            if not previous.remaining_steps:
                previous.wake_step = step + self.random.randint(5, 120)
            if budget := previous.budget:
                budget.used_steps += 1
                budget.is_exhausted = budget.used_steps >= budget.runtime_steps
        if "fair_server" in self.options:
            cpu.server_steps = 40 if self.random.random() < 0.01 else max(cpu.server_steps - 1, 0)
        task = self.pick_task(number)
        if task is previous:
            return
        self.emit(number, "sched_switch", prev_prio=previous.prio if previous else FAIR_PRIO,
                  prev_state="S" if previous and not previous.remaining_steps else "R+",
                  next_pid=task.pid if task else 0, next_prio=task.prio if task else FAIR_PRIO)
        if previous and previous.remaining_steps:
            previous.wait = Wait(self.now)
        if task:
            assert task.wait
            self.waits[task.pid, task.wait.start, self.now], task.wait = task.wait, None
        cpu.task = task

    def run(self) -> None:
        for step in range(1, STEP_COUNT):
            for number, cpu in enumerate(self.cpus):
                self.advance_to(step * STEP_NS + number * STEP_NS // CPU_COUNT)
                self.take_interrupt(number, step)
                if "stalls" in self.options:
                    cpu.stall_steps = 40 if self.random.random() < 0.01 else max(cpu.stall_steps - 1, 0)
                if not cpu.stall_steps:
                    self.schedule(number, step)


def explain_waits(simulation: Simulation) -> list[Any]:
    release = "6.12.0" if "fair_server" in simulation.options else "6.1.0"
    stream = subprocess.run(["ks-pack"], input="\n".join(simulation.lines).encode(),
                            stdout=subprocess.PIPE, check=True).stdout
    output = subprocess.run(["ks-why", "--top", "0", "--format", "jsonl"], stdout=subprocess.PIPE, check=True,
                            input=set_uname(stream, f"Linux simulated {release} x86_64")).stdout
    return [wait for wait in map(json.loads, output.splitlines()) if wait["event"] != "open_wait"]


def check_causes(simulation: Simulation) -> None:
    reports = explain_waits(simulation)
    assert len(reports) == len(simulation.waits) > 100, f"{len(reports)} waits of {len(simulation.waits)}"
    found_ns = expected_ns = 0
    for report in reports:
        key = report["pid"], report["start"], report["ts"]
        wait = simulation.waits[key]
        causes: Counter[str] = Counter()
        for cause in report["causes"]:
            causes[f"{cause['kind']} {cause['pid']}"] += cause["duration"]
        assert causes.total() == report["duration"], report
        throttled_ns = causes.pop("throttled None", 0)
        assert not causes - wait.holders, f"{key}: {causes} exceeds {wait.holders}"
        assert wait.throttled_ns or not throttled_ns, f"{key} was never throttled: {report}"
        # A refill on the other CPU, or an unrecorded one, takes effect up to a step later.
        margin_ns = wait.stalled_ns + STEP_NS * (1 + wait.throttled_ns // (50 * STEP_NS))
        assert throttled_ns <= wait.throttled_ns + margin_ns, f"{key}: {throttled_ns} exceeds {wait}"
        found_ns += min(throttled_ns, wait.bypassed_ns)
        expected_ns += wait.bypassed_ns
    assert bool(expected_ns) != ("unlimited" in simulation.options)
    # Without timers, a wait with no switch on its CPU has no evidence.
    minimum_share = 0.5 if {"no_timers", "stalls"} & set(simulation.options) else 0.95
    assert found_ns >= minimum_share * expected_ns, f"found {found_ns} ns of throttling in {expected_ns}"


def main(first_seed: str, last_seed: str, *options: str) -> None:
    for seed in range(int(first_seed), int(last_seed) + 1):
        print("seed", seed, *options)
        simulation = Simulation(seed, options)
        simulation.run()
        check_causes(simulation)


if __name__ == "__main__":
    main(*sys.argv[1:])
