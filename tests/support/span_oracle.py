"""Pairs the events in the output of "trace-cmd report -N -R -t", on standard input, by name.

Prints "END PID KIND DURATION" for each pair. It assumes that no events were lost.
"""
import re
import sys

LINE = re.compile(r".*-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+): *(.*)")
# kind, begin, end. The first group must be equal in both.
PAIRS = [
    ("softirq", "(softirq)_entry", "(softirq)_exit"),
    ("timer", "(hrtimer)_expire_entry", "(hrtimer)_expire_exit"),
    ("exit", "(kvm)_exit", "(kvm)_entry"),
    ("function", "(funcgraph)_entry", "(funcgraph)_exit"),
    ("syscall", r"sys_enter(\w*)", r"sys_exit(\w*)"),
    ("work", "(workqueue)_execute_start", "(workqueue)_execute_end"),
    ("irq", r"(irq_handler|local_timer|reschedule|call_function\w*|irq_work)_entry",
     r"(irq_handler|local_timer|reschedule|call_function\w*|irq_work)_exit"),
]


def main() -> None:
    starts: dict[tuple[str, ...], list[int]] = {}
    for match in filter(None, map(LINE.match, sys.stdin)):
        pid, cpu, seconds, nanoseconds, event, text = match.groups()
        ts = int(seconds + nanoseconds)
        task = pid if pid != "0" else f"idle/{cpu}"
        number = re.match(r"id=(\S+)|", text)
        assert number
        for kind, begin, end in PAIRS:
            if found := re.fullmatch(begin, event):
                key = (task, kind, found[1], number[0])
                starts[key] = [*(starts.get(key, []) if kind == "function" else []), ts]
            elif (found := re.fullmatch(end, event)) and starts.get(key := (task, kind, found[1], number[0])):
                print(ts, pid, kind, ts - starts[key].pop())


if __name__ == "__main__":
    main()
