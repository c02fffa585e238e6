"""A random scheduler that knows every sleep, every wait and its causes, and the events that a kernel would trace.

It accounts for causes by adding each step of the clock to every waiting task.
"""
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Optional

CPUS = 3
STEPS = 9000
WARM_UP = 600  # steps before any loss, in which every task is forked
MAX_STEP_NS = 5_000
MAX_LONG_STEP_NS = 20_000_000
MAX_THROTTLING_NS = 5_000_000
Cause = tuple[str, int | str]


@dataclass
class Event:
    ts: int
    stream: int
    cpu: int
    pid: int
    name: str
    fields: dict[str, Any]


@dataclass
class Wait:
    event: str
    start: int
    waking_ts: Optional[int] = None
    causes: Counter[Cause] = field(default_factory=Counter)
    found_running: bool = False
    stream: int = 0
    pid: int = 0
    wakeup_ts: Optional[int] = None
    end: int = 0
    end_recorded: bool = True
    steal: int = 0

    def is_unconfirmed(self) -> bool:
        """The waking found the task running, and the trace ends before it takes effect."""
        return self.found_running and self.wakeup_ts is None


@dataclass
class Sleep:
    stream: int
    pid: int
    start: int
    end: int
    state: str
    waker: Optional[int]  # None if the trace ends first
    end_recorded: bool = True


@dataclass
class Task:
    pid: int
    state: str = "dead"  # or asleep, waking, queued, running
    cpu: int = 0
    switch_out_ts: int = 0  # of its latest switch-out
    switch_out_state: str = ""
    throttled_until: int = 0  # it is not picked to run before this time
    wait: Optional[Wait] = None
    exit_reason: Optional[str] = None  # of a vCPU's thread; "" in guest mode


@dataclass
class Cpu:
    task: Optional[Task] = None
    interrupts: list[Cause] = field(default_factory=list)
    is_in_gap: bool = False
    last_ts: int = 0
    run_steal: int = 0  # since the latest switch


class Machine:
    def __init__(self, simulation: "Simulation", stream: int, tasks: int) -> None:
        self.simulation, self.stream, self.random = simulation, stream, simulation.random
        self.tasks = [Task(pid) for pid in range(10, 10 + tasks)]
        self.cpus = [Cpu() for _ in range(CPUS)]
        self.threads: list[Task] = []  # on the host, of this machine's CPUs
        self.run_steals: Counter[tuple[int, int]] = Counter()  # by pid and switch-out time
        for cpu in range(CPUS):
            self.emit_event(cpu, "print")

    def emit_event(self, cpu_id: int, event: str, **fields: Any) -> None:
        cpu = self.cpus[cpu_id]
        if not cpu.is_in_gap:
            ts = cpu.last_ts if event == "ks/lost_begin" else self.simulation.now
            pid = cpu.task.pid if cpu.task else 0
            self.simulation.events.append(Event(ts, self.stream, cpu_id, pid, event, fields))
            cpu.last_ts = ts

    def choose_task(self, state: str, cpu: Optional[int] = None) -> Optional[Task]:
        found = [t for t in self.tasks if t.state == state and cpu in (None, t.cpu)]
        return self.random.choice(found) if found else None

    def get_cause(self, cpu_id: int) -> Cause:
        cpu = self.cpus[cpu_id]
        thread = self.threads[cpu_id] if self.threads else None
        if thread and thread.exit_reason and thread.wait:
            kind, name = self.simulation.host.get_cause(thread.cpu)
            if kind == "task":
                return "host-task", name
            return "hypervisor", "host CPU idle" if kind == "idle" else f"host {kind} {name}"
        if thread and thread.exit_reason:
            return "hypervisor", thread.exit_reason
        if cpu.interrupts:
            return cpu.interrupts[-1]
        return ("task", cpu.task.pid) if cpu.task else ("idle", 0)

    def fork_task(self, cpu: int) -> None:
        if (task := self.choose_task("dead")) and task.switch_out_ts < self.simulation.now:
            if task.switch_out_ts and "realistic" in self.simulation.options:
                task.pid += len(self.tasks)
            task.state, task.cpu = "queued", self.random.randrange(CPUS)
            task.wait = Wait("wakeup_latency", self.simulation.now)
            self.emit_event(cpu, "sched_wakeup_new", pid=task.pid, target_cpu=task.cpu)

    def migrate_task(self, cpu: int, task: Task) -> None:
        to = self.random.randrange(CPUS)
        if to != task.cpu:
            self.emit_event(cpu, "sched_migrate_task", pid=task.pid, orig_cpu=task.cpu, dest_cpu=to)
            task.cpu = to

    def start_waking(self, cpu: int) -> None:
        if task := self.choose_task("asleep"):
            self.emit_event(cpu, "sched_waking", pid=task.pid, target_cpu=task.cpu)
            waker = self.cpus[cpu].task
            self.end_sleep(task, waker.pid if waker else 0, not self.cpus[cpu].is_in_gap)
            task.state, task.wait = "waking", Wait("wakeup_latency", self.simulation.now, self.simulation.now)
            self.migrate_task(cpu, task)

    def end_sleep(self, task: Task, waker: Optional[int], recorded: bool) -> None:
        self.simulation.sleeps.append(
            Sleep(self.stream, task.pid, task.switch_out_ts, self.simulation.now, task.switch_out_state, waker, recorded))

    def finish_waking(self, cpu: int) -> None:
        if task := self.choose_task("waking"):
            self.emit_event(cpu, "sched_wakeup", pid=task.pid, target_cpu=task.cpu)
            assert task.wait
            task.state, task.wait.wakeup_ts = "queued", self.simulation.now

    def wake_running_task(self, cpu: int) -> None:
        if task := self.choose_task("running"):
            self.emit_event(cpu, "sched_waking", pid=task.pid, target_cpu=task.cpu)
            self.emit_event(cpu, "sched_wakeup", pid=task.pid, target_cpu=task.cpu)

    def balance_load(self, cpu: int) -> None:
        if task := self.choose_task("queued"):
            self.migrate_task(cpu, task)

    def switch_out(self, task: Task, state: str, waking_ts: Optional[int]) -> None:
        task.state = {"S": "asleep", "D": "asleep", "I": "asleep", "X": "dead"}.get(state, "queued")
        task.switch_out_ts, task.switch_out_state = self.simulation.now, state
        if waking_ts is not None:
            task.state, task.wait = "waking", Wait("wakeup_latency", self.simulation.now, waking_ts, found_running=True)
        elif task.state == "queued":
            task.wait = Wait("preempt_latency", self.simulation.now)

    def switch_tasks(self, cpu_id: int) -> None:
        cpu = self.cpus[cpu_id]
        prev, task = cpu.task, self.choose_task("queued", cpu_id)
        if task and task.throttled_until > self.simulation.now:
            task = None
        if cpu.interrupts or not (prev or task):
            return
        states = ["S", "S", "D", "I"] + (["R", "R+"] if task else [])
        may_exit = prev and prev.exit_reason is None and "loss" not in self.simulation.options
        if "realistic" in self.simulation.options:
            may_exit = may_exit and self.random.random() < 0.05
        state = self.random.choice(states + ["X"] * bool(may_exit)) if prev else "R"
        if prev and "throttling" in self.simulation.options and self.random.random() < 0.1:
            state, prev.throttled_until = "R", self.simulation.now + self.random.randint(1, MAX_THROTTLING_NS)
        other = (cpu_id + 1) % CPUS
        woken = state == "S" and self.random.random() < 0.2 and self.can_act(other)
        waking_ts = self.simulation.now if woken else None
        if prev and woken:
            self.emit_event(other, "sched_waking", pid=prev.pid, target_cpu=cpu_id)
            self.simulation.advance_clock()
        self.emit_event(cpu_id, "sched_switch", prev_state=state, next_pid=task.pid if task else 0)
        if prev:
            self.switch_out(prev, state, waking_ts)
            self.run_steals[prev.pid, self.simulation.now] += cpu.run_steal
        cpu.run_steal = 0
        if task:
            self.end_wait(task, not cpu.is_in_gap)
            task.state = "running"
        cpu.task = task

    def end_wait(self, task: Task, recorded: bool) -> None:
        wait, task.wait = task.wait, None
        assert wait
        wait.stream, wait.pid, wait.end, wait.end_recorded = self.stream, task.pid, self.simulation.now, recorded
        self.simulation.waits.append(wait)

    def toggle_interrupt(self, cpu_id: int) -> None:
        stack = self.cpus[cpu_id].interrupts
        if stack and (stack[-1][0] == "irq" or self.random.random() < 0.7):
            self.emit_event(cpu_id, "irq_handler_exit" if stack.pop()[0] == "irq" else "softirq_exit")
        elif stack or self.random.random() < 0.5:
            stack.append(("irq", self.random.choice(["eth0", "nvme"])))
            self.emit_event(cpu_id, "irq_handler_entry", name=stack[-1][1])
        else:
            stack.append(("softirq", "vector 3"))
            self.emit_event(cpu_id, "softirq_entry", vec=3)

    def in_guest_mode(self, cpu: int) -> bool:
        task = self.cpus[cpu].task
        return bool(task and task.exit_reason == "")

    def can_act(self, cpu: int) -> bool:
        return not self.in_guest_mode(cpu) and not (self.threads and self.threads[cpu].exit_reason != "")

    def change_mode(self, cpu_id: int) -> None:
        task = self.cpus[cpu_id].task
        if not task or task.exit_reason is None or self.cpus[cpu_id].interrupts:
            return
        task.exit_reason = "" if task.exit_reason else self.random.choice(["hlt", "msr", "npf"])
        if task.exit_reason:
            self.emit_event(cpu_id, "kvm_exit", exit_reason=task.exit_reason, vcpu_id=0)
        else:
            self.emit_event(cpu_id, "kvm_entry", vcpu_id=0)

    def toggle_gap(self, cpu_id: int) -> None:
        cpu = self.cpus[cpu_id]
        if cpu.is_in_gap:
            cpu.is_in_gap = False
            self.simulation.gaps.append((cpu.last_ts, self.simulation.now))
            self.emit_event(cpu_id, "ks/lost")
            self.emit_event(cpu_id, "print")
        else:
            self.emit_event(cpu_id, "ks/lost_begin")
            cpu.is_in_gap = True

    def run_step(self) -> None:
        cpu = self.random.randrange(CPUS)
        if self.can_act(cpu):
            actions: list[Callable[[int], None]] = [self.fork_task, self.wake_running_task, self.balance_load, self.toggle_interrupt]
            actions += 3 * [self.start_waking, self.finish_waking, self.switch_tasks, self.change_mode]
            if self.cpus[cpu].interrupts:
                actions += 4 * [self.toggle_interrupt]
            self.random.choice(actions)(cpu)
        elif self.in_guest_mode(cpu) and self.random.random() < 0.2:
            self.change_mode(cpu)


class Simulation:
    def __init__(self, seed: int, options: list[str]) -> None:
        self.random, self.options = random.Random(seed), options
        self.now = 0
        self.events: list[Event] = []
        self.waits: list[Wait] = []
        self.sleeps: list[Sleep] = []
        self.gaps: list[tuple[int, int]] = []
        self.runnable_counts: list[tuple[int, int, list[int]]] = []  # start, end, and the count of each host CPU
        self.host = Machine(self, 0, 8)
        self.machines = [self.host]
        if "guest" in options:
            guest = Machine(self, 1, 6)
            guest.threads = self.host.tasks[:CPUS]
            # One more thread belongs to another virtual machine.
            for thread in self.host.tasks[: CPUS + 1]:
                thread.exit_reason = "exit not recorded"
            self.machines.append(guest)

    def advance_clock(self) -> None:
        if "ties" in self.options and self.random.random() < 0.8:
            return
        is_long = "realistic" in self.options and self.random.random() < 0.01
        elapsed = self.random.randint(1, MAX_LONG_STEP_NS if is_long else MAX_STEP_NS)
        runnable_cpus = [task.cpu for task in self.host.tasks if task.wait or task.state == "running"]
        self.runnable_counts.append((self.now, self.now + elapsed, [runnable_cpus.count(cpu) for cpu in range(CPUS)]))
        self.now += elapsed
        for machine in self.machines:
            for task in machine.tasks:
                if task.wait:
                    task.wait.causes[machine.get_cause(task.cpu)] += elapsed
                    task.wait.steal += elapsed * bool(machine.threads and machine.threads[task.cpu].wait)
            for cpu, thread in zip(machine.cpus, machine.threads):
                cpu.run_steal += elapsed * bool(thread.wait)

    def run(self) -> None:
        for step in range(STEPS):
            self.advance_clock()
            self.random.choice(self.machines).run_step()
            for cpu_id, cpu in enumerate(self.host.cpus):
                probability = 0.05 if cpu.is_in_gap else 0.002
                if "loss" in self.options and step > WARM_UP and self.random.random() < probability:
                    self.host.toggle_gap(cpu_id)
        for machine in self.machines:
            for cpu_id in range(CPUS):
                machine.emit_event(cpu_id, "print")
            for task in machine.tasks:
                if task.wait:
                    task.wait.event = "open_wait"
                    machine.end_wait(task, True)
                elif task.state == "asleep":
                    machine.end_sleep(task, None, True)
