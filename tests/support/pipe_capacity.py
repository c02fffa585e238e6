"""pipe_capacity.py FILE BRANCH_COUNT STAGE_COUNT

Merges BRANCH_COUNT branches of "cat FILE" and STAGE_COUNT ks-calib stages. Prints the
sum and the maximum of the final capacities of all their pipes, in KiB.
"""

import fcntl
import os
import subprocess
import sys


def main() -> None:
    path, branch_count, stage_count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    commands = [["cat", path]] + [["ks-calib", "--offset", "1"]] * stage_count
    branches = [[os.pipe() for _ in commands] for _ in range(branch_count)]
    merge_fds = [pipes[-1][0] for pipes in branches]
    processes = [
        subprocess.Popen(
            ["ks-merge", "-o", os.devnull] + [f"/dev/fd/{fd}" for fd in merge_fds],
            pass_fds=merge_fds,
        )
    ]
    for pipes in branches:
        stdin = subprocess.DEVNULL
        for command, (read_fd, write_fd) in zip(commands, pipes):
            processes.append(subprocess.Popen(command, stdin=stdin, stdout=write_fd))
            os.close(write_fd)
            stdin = read_fd
    if any(process.wait() for process in processes):
        sys.exit("a stage failed")
    capacities = [
        fcntl.fcntl(read_fd, fcntl.F_GETPIPE_SZ) >> 10 for pipes in branches for read_fd, _ in pipes
    ]
    print(sum(capacities), max(capacities))


main()
