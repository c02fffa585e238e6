"""Judges the files that guest.sh has left in the current directory."""
import glob
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# A line of trace-cmd report -t, or of ks-dump: its CPU, its time and the event.
LINE = re.compile(r".*?\[(\d+)\] +(\d+)\.(\d{9}): +(.*)")
MAX_IDLE_EVENTS = 5000
Event = tuple[int, str]
failures = []


def report_check(is_passed: object, text: str) -> None:
    print("ok  " if is_passed else "FAIL", text)
    if not is_passed:
        failures.append(text)


def run_command(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, errors="replace").stdout


def read_text(name: str) -> str:
    return Path(name).read_text()


def count_events(name: str) -> int:
    rows = run_command("ks-stat", "--by", "event", "--format", "jsonl", name).splitlines()
    return sum(json.loads(row)["count"] for row in rows)


def read_events(*command: str) -> dict[int, list[Event]]:
    events = defaultdict(list)
    for match in filter(None, map(LINE.match, run_command(*command).splitlines())):
        events[int(match[1])].append((int(match[2] + match[3]), " ".join(match[4].split())))
    return events


def check_inversion() -> None:
    report_check(read_text("inversion.status") == "0\n", "Ctrl-C ends the pipeline with status 0")
    rows = [
        json.loads(row)
        for name in glob.glob("spikes/*")
        for row in run_command("ks-why", "--top", "1", "--format", "jsonl", name).splitlines()
    ]
    longest = max(rows, key=lambda row: int(row["duration"]))
    cause = max(longest["causes"], key=lambda cause: int(cause["duration"]))
    report_check(
        (longest["comm"], cause["comm"]) == ("ctl", "medium"),
        f"ks-why: {longest['comm']} took {longest['duration']} ns, {cause['duration']} of them for {cause['comm']}",
    )


def find_run(reference: list[Event], run: list[Event], start: int) -> int:
    """The index from start at which reference has run. Each buffer reads the clock itself."""
    texts = [text for _, text in run]
    matches = [
        index
        for index in range(start, len(reference) - len(run) + 1)
        if reference[index][1] == texts[0] and [text for _, text in reference[index : index + len(run)]] == texts
    ]
    return min(matches, key=lambda index: abs(reference[index][0] - run[0][0]), default=-1)


def check_gaps() -> None:
    reference = read_events("trace-cmd", "report", "-N", "-t", "reference.dat")
    gap_count = event_count = mismatch_count = 0
    for cpu, events in read_events("ks-dump", "loaded.rec").items():
        runs: list[list[Event]] = [[]]
        for event in events:
            if event[1].startswith("lost_begin"):
                runs.append([])
            elif not event[1].startswith("lost"):
                runs[-1].append(event)
        gap_count += len(runs) - 1
        end = 0
        for run in filter(None, runs):
            index = find_run(reference[cpu], run, end)
            mismatch_count += index < 0
            end = max(end, index + len(run))
            event_count += len(run)
    report_check(
        gap_count and event_count > 1000 and not mismatch_count,
        f"{event_count} events around {gap_count} marked gaps; {mismatch_count} runs differ from trace-cmd's",
    )


def measure_cost(name: str, recording: str) -> float:
    seconds = sum(map(float, read_text(f"{name}.time").split()[-2:]))
    count = count_events(recording)
    print(f"     {name}: {seconds:.2f} s of CPU for {count} events, {seconds / count * 1e6:.2f} us each")
    return seconds / count


def main() -> None:
    print("Linux", read_text("release").strip())
    check_inversion()
    report_check("COUNT" in read_text("table"), "ks-stat prints its table after Ctrl-C")
    for end in "interrupt", "terminate", "pipe", "duration":
        report_check(read_text(f"state.{end}") == read_text("state.before"), f"{end}: tracefs is as before")
    report_check(count_events("terminated.rec"), "SIGTERM ends the stream")
    report_check(read_text("killed.tracing_on") == "0\n", "SIGKILL stops tracing")
    report_check("needs root" in read_text("permission.err"), "a user is told to be root")
    report_check("mount -t tracefs" in read_text("unmounted.err"), "a missing tracefs is explained")
    idle_count = count_events("idle.rec")
    report_check(idle_count < MAX_IDLE_EVENTS, f"{idle_count} events in 2 idle seconds, with system calls")
    check_gaps()
    report_check(
        measure_cost("live", "live.rec") <= measure_cost("record", "record.dat"),
        "ks-live needs no more CPU time per event than trace-cmd record",
    )
    sys.exit(bool(failures))


main()
