#!/usr/bin/env bats
# ks-live on copies of tracefs. make test-guest covers real kernels; no test here may use this one.
load setup

COPY=$TRACES/tracefs

# Makes ./mock, in which CPU 0 is a FIFO, open as descriptor 9, and the other CPUs are empty.
create_mock() {
	cp -r "$COPY" mock
	truncate -s 0 mock/per_cpu/*/trace_pipe_raw
	rm mock/per_cpu/cpu0/trace_pipe_raw
	mkfifo mock/per_cpu/cpu0/trace_pipe_raw
	exec 9<>mock/per_cpu/cpu0/trace_pipe_raw
}

# write_page PID AGE_NS [LOST_COUNT]: a page with one sched_waking, AGE_NS before the present.
write_page() {
	"$PYTHON" - "$(sed -n 's/^ID: //p' "$COPY/events/sched/sched_waking/format")" "$@" <<-'END'
		import struct, sys, time
		event, pid, age, *lost = map(int, sys.argv[1:])
		item = struct.pack("<IHBBi16siii", 9, event, 0, 0, pid, b"task", pid, 120, 0)
		page = struct.pack("<QQ", time.monotonic_ns() - age, len(item) | (3 << 30 if lost else 0)) + item
		sys.stdout.buffer.write((page + struct.pack("<Q", sum(lost))).ljust(4096, b"\0"))
	END
}

count_watermarks() { grep -ao watermark copy.rec | wc -l; }
has_watermarks() { [ "$(count_watermarks)" -ge "$1" ]; }
list_entries() { jq -r '[.event, .fields.pid // .fields.count // empty] | join(":")' "$1" | xargs; }

@test "a copy of tracefs gives the events of the kernel's own text, and is not changed" {
	cp -r "$COPY" copy
	ks-live --tracefs copy -e '*' | ks-dump --format jsonl >out
	assert_equal "$(jq -sc '[length, first.ts, last.ts]' out)" '[1188,15374210810,15585623550]'
	diff -r "$COPY" copy
}

@test "the waits of a live stream are those of the stored one" {
	ks-live --tracefs "$COPY" -o stored.rec
	ks-sched stored.rec | ks-dump --event 'ks/*' >expected
	assert_equal "$(grep -c ' wakeup_latency:' expected)" 153
	ks-live --tracefs "$COPY" | TMPDIR=absent ks-sched | ks-dump --event 'ks/*' | diff - expected
}

@test "-e takes systems, events and globs, and names a pattern that matches nothing" {
	list_events() { ks-live --tracefs "$COPY" "$@" | ks-dump --format jsonl | jq -r .event | sort -u | xargs; }
	assert_equal "$(list_events -e sched_switch -e sched:sched_waking)" "sched_switch sched_waking"
	assert_equal "$(list_events -e 'irq/soft*,power')" "cpu_idle softirq_entry softirq_exit"
	assert_error "no event or system matches 'nonsense'" ks-live --tracefs "$COPY" -e nonsense
}

@test "bad options, a missing tracefs and damaged pages are named" {
	assert_error 'absent: cannot open: No such file' ks-live --tracefs absent
	assert_error "takes no input" ks-live --tracefs "$COPY" trace.dat
	assert_error "duration: '5' is not a positive time" ks-live --tracefs "$COPY" --duration 5
	cp -r "$COPY" copy
	truncate -s 5000 copy/per_cpu/cpu2/trace_pipe_raw
	assert_error 'CPU 2: a page of 904 bytes' ks-live --tracefs copy -o out
	head -c 4096 /dev/zero >copy/per_cpu/cpu2/trace_pipe_raw
	assert_error 'CPU 2: a page is damaged' ks-live --tracefs copy -o out
	echo >copy/events/header_page
	assert_error 'header_page has an invalid' ks-live --tracefs copy -o out
	[ ! -e out ]
}

@test "events arrive while it runs, and lost and late ones are marked" {
	create_mock
	{ ks-live --tracefs mock 2>err | tee copy.rec | ks-dump --format jsonl >out; } 3>&- 9>&- &
	# A time in the future cannot be late, however slow this machine is.
	wait_until has_watermarks 3
	write_page 11 -600000000000 >&9
	wait_until grep -q '"pid":11' out
	write_page 12 -601000000000 7 >&9
	wait_until grep -q '"pid":12' out
	exec 9>&-
	wait $!
	assert_equal "$(list_entries out)" "sched_waking:11 lost_begin lost:7 sched_waking:12"
}

@test "an event that comes after its watermark becomes a gap" {
	create_mock
	{ ks-live --tracefs mock 2>err | tee copy.rec | ks-dump --format jsonl >out; } 3>&- 9>&- &
	wait_until has_watermarks 3
	write_page 11 0 >page
	wait_until has_watermarks $(($(count_watermarks) + 20))
	cat page >&9
	exec 9>&-
	wait $!
	assert_equal "$(list_entries out)" "lost_begin lost:1"
	grep -q '1 events became visible too late' err
}

@test "--duration, SIGTERM and a closed pipe end it" {
	create_mock
	ks-live --tracefs mock --duration 100ms | ks-dump
	ks-live --tracefs mock 3>&- > >(exec cat >copy.rec 3>&-) &
	wait_until has_watermarks 3
	kill -TERM $!
	wait $!
	wait_until ks-dump copy.rec
	run -141 eval 'ks-live --tracefs mock | head -c 1 >/dev/null'
}

# interrupt_pipeline SOURCE: sends SIGINT to the whole pipeline once it streams, as Ctrl-C does.
interrupt_pipeline() {
	create_mock
	# ks-stat has read its header once it catches SIGINT, which is bit 1 of SigCgt.
	is_ready() { [ -s last.pid ] && ((0x$(sed -n 's/^SigCgt:\t//p' "/proc/$(cat last.pid)/status") & 2)) && has_watermarks 3; }
	env --default-signal=INT setsid bash -o pipefail -c "trap : INT; $1 | ks-calib --offset 0 | tee -i copy.rec |
		sh -c 'echo \$\$ >last.pid; exec ks-stat --by event' >table" 3>&- 9>&- &
	wait_until is_ready
	kill -INT -- -$!
	wait $!
	[ -s table ]
}

@test "Ctrl-C on the whole pipeline ends the stream, so ks-stat prints its table" {
	interrupt_pipeline 'ks-live --tracefs mock'
}

@test "the example streams over a mock of ssh, and Ctrl-C ends its stream" {
	mkdir bin
	# shellcheck disable=SC2016 # the mock expands it
	printf '#!/bin/bash\nsh -c "${*: -1}"\n' >bin/ssh
	chmod +x bin/ssh
	PATH=$PWD/bin:$PATH
	"$ROOT/examples/live/from-board" board --tracefs "$COPY" -e 'sched_swit*' | ks-dump >out
	assert_equal "$(wc -l <out)" "$(ks-live --tracefs "$COPY" | ks-dump | grep -c ' sched_switch:')"
	run -2 "$ROOT/examples/live/from-board" board --tracefs "it's absent"
	[[ $output == *"it's absent: cannot open"* ]]
	interrupt_pipeline "'$ROOT/examples/live/from-board' board --tracefs mock"
}
