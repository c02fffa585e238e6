# For the tests of spans.
# shellcheck disable=SC2034 # the tests use this
CYCLE=(--begin 'print=cycle * begin' --end 'print=cycle * end')

# A line for each span of a stream: "EVENT KIND NAME PID START-END", in microseconds, and details.
format_spans() {
	ks-dump --format jsonl | jq -r 'select(.system == "ks" and (.event | endswith("span"))) | . as $entry | .fields |
		["\($entry.event) \(.kind) \(.name) \($entry.pid) \(($entry.ts - .duration) / 1000)-\($entry.ts / 1000)",
		(.self_duration // .duration) as $self | (select($self != .duration) | "self=\($self / 1000)"),
		.reason // empty, (select(.initial == 1) | "initial")] | join(" ")'
}

# list_spans OPTION...: those that ks-span adds to standard input. Its notes go to ./notes.
list_spans() {
	ks-span "$@" 2>notes | format_spans
}

# assert_spans OPTION...: standard input has a scenario, a line "=", and the expected spans.
assert_spans() {
	cat >case
	sed '/^=$/,$d' case | scenario | list_spans "$@" | diff <(sed '1,/^=$/d' case) -
}

# make_syscall_stream ARCHITECTURE WORD_SIZE NUMBER: one call, as raw_syscalls records it.
make_syscall_stream() {
	"$PYTHON" - "$@" <<-'END'
		import sys, msgpack
		architecture, size, number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
		text = "name: %s\nID: %d\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		text += f"\tfield:long id;\toffset:8;\tsize:{size};\tsigned:1;\n\nprint fmt: \"\"\n"
		formats = [{"id": i, "system": "raw_syscalls", "name": n, "text": text % (n, i)} for i, n in ((1, "sys_enter"), (2, "sys_exit"))]
		machine = {"uname": f"Linux host 6.1.0 {architecture}", "formats": [0, 1]}
		payload = bytes(8) + number.to_bytes(size, "little")
		messages = [{"type": "ksstream", "version": [1, 1], "machines": [machine], "streams": [{}], "formats": formats}]
		messages += [[0, 0, 0, 1, 1, 255, payload], [1000, 0, 0, 1, 2, 255, payload], {"type": "end", "count": 2}]
		sys.stdout.buffer.write(b"".join(map(msgpack.packb, messages)))
	END
}
