"""Runs the programs on traces of a random scheduler, and fails if they contradict it.

simulated_sched.py waits|sleeps|steal|causes|runnable FIRST_SEED LAST_SEED [ties] [loss] [guest] [throttling]
simulated_sched.py incomplete|incomplete-sleeps FIRST_SEED LAST_SEED [throttling] [window] [RECORDING_FAULT]...

RECORDING_FAULT is a key of sched_recording.FAULTS.
"""
import sys

from sched_checks import check_causes, check_steal, check_waits
from sched_incomplete_checks import check_incomplete
from sched_model import Simulation
from sched_runnable_checks import check_runnable
from sched_sleep_checks import check_incomplete_sleeps, check_sleeps

CHECKS = {"waits": check_waits, "causes": check_causes, "incomplete": check_incomplete, "runnable": check_runnable,
          "steal": check_steal, "sleeps": check_sleeps, "incomplete-sleeps": check_incomplete_sleeps}


def main(check: str, first: str, last: str, *options: str) -> None:
    seeds = range(int(first), int(last) + 1)
    failures = 0
    for seed in seeds:
        # "realistic" adds long pauses, and makes exits rare and pids unique.
        simulation = Simulation(seed, [*options, *["realistic"] * check.startswith("incomplete")])
        simulation.run()
        try:
            CHECKS[check](simulation)
        except AssertionError as error:
            failures += 1
            print(f"seed {seed}: {error}")
    print(check, *options, f"pass on {len(seeds) - failures} of {len(seeds)} seeds")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main(*sys.argv[1:])
