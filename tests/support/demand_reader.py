"""demand_reader.py DEMAND COUNT COMMAND...: reads COMMAND's stream, and publishes DEMAND on the
pipe after COUNT matrices. It prints the stream without the "reduced" message, which must occur."""

import fcntl
import subprocess
import sys

import msgpack

LOCK_OFFSET = 1 << 32


def main() -> None:
    demand, remaining_count = int(sys.argv[1]), int(sys.argv[2])
    reduced_messages = []
    # The command starts at the end of its standard input, when a lock for COUNT 0 is in place.
    command = ["sh", "-c", 'cat && exec "$@"', "sh", *sys.argv[3:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        read_fd = process.stdout.fileno()
        if remaining_count == 0:
            fcntl.lockf(read_fd, fcntl.LOCK_SH, demand, LOCK_OFFSET)
        process.stdin.close()
        for message in msgpack.Unpacker(process.stdout):
            message_type = message["type"] if isinstance(message, dict) else None
            if message_type == "reduced":
                reduced_messages.append(message)
            else:
                sys.stdout.buffer.write(msgpack.packb(message))
            if message_type == "matrix":
                remaining_count -= 1
                if remaining_count == 0:
                    fcntl.lockf(read_fd, fcntl.LOCK_SH, demand, LOCK_OFFSET)
    assert process.returncode == 0
    assert reduced_messages == [{"type": "reduced", "demand": demand}], reduced_messages


main()
