#!/usr/bin/env bats
# A stage omits what the reader of its pipe does not use, and no result depends on it.
load setup

COLUMNS_DEMAND=1
DERIVED_DEMAND=2

read_with_demand() {
	"$PYTHON" "$ROOT/tests/support/demand_reader.py" "$@"
}

# write_long_trace NAME COUNT: a recording, repeated until it exceeds the capacity of the pipes.
write_long_trace() {
	trace-cmd convert --file-version 6 -i "$TRACES/$1.dat" -o small.dat &>convert.log
	tracedat repeat small.dat "$2" >long.dat
}

@test "for a reader of columns, ks-read omits the payloads of recorded entries only" {
	awk 'BEGIN { for (n = 1; n <= 2000; n++) print n % 3, 10 * n "," 10 * n + 1, n % 97 ? "" : "lost=" n }' |
		tracedat pages >t.dat
	read_with_demand "$COLUMNS_DEMAND" 0 ks-read t.dat | records entries >reduced
	ks-read t.dat | records entries >whole
	awk '$5 < 0 && $7 { derived++ } $5 >= 0 && $7 { recorded++ } END { exit !derived || recorded != 4000 }' whole
	awk '$5 >= 0 { $7 = "" } 1' whole | cmp - reduced
}

@test "a demand passes through ks-calib and ks-merge, and ks-histo gives the same bins" {
	local job='ks-read long.dat | ks-calib --offset 300 | ks-merge - <(ks-read long.dat)' by
	write_long_trace why-blocked 60
	bash -c "$job" >whole.rec
	read_with_demand "$COLUMNS_DEMAND" 0 bash -c "$job" >reduced.rec
	[ $((2 * $(stat -c %s reduced.rec))) -lt "$(stat -c %s whole.rec)" ]
	for by in cpu event task; do
		ks-histo --by "$by" --format jsonl whole.rec >expected
		[ -s expected ]
		bash -c "$job" | ks-histo --by "$by" --format jsonl | cmp - expected
	done
}

@test "ks-sched may start to omit runs and recorded entries at any matrix, and keeps every wait" {
	local count
	write_long_trace why-blocked 30
	ks-sched long.dat 2>notes >whole.rec
	ks-dump --format jsonl whole.rec | grep '"system":"ks"' | grep -v '"event":"run"' >expected
	[ -s expected ]
	for count in 0 1 2 3 5; do
		read_with_demand "$DERIVED_DEMAND" "$count" ks-sched long.dat 2>notes >reduced.rec
		[ "$(stat -c %s reduced.rec)" -lt "$(stat -c %s whole.rec)" ]
		ks-dump --format jsonl reduced.rec | grep '"system":"ks"' | grep -v '"event":"run"' | cmp - expected
	done
	ks-read long.dat | ks-sched 2>notes | ks-stat | cmp - <(ks-stat whole.rec)
}

@test "ks-stat gives the same spans and sleeps from a reduced stream" {
	local stage
	write_long_trace why-blocked 30
	for stage in 'ks-span:--spans' 'ks-sched --sleeps:--sleeps'; do
		${stage%:*} long.dat 2>notes >whole.rec
		ks-stat "${stage#*:}" --format jsonl whole.rec >expected
		[ -s expected ]
		# shellcheck disable=SC2086 # a command and its option
		read_with_demand "$DERIVED_DEMAND" 2 ${stage%:*} long.dat 2>notes >reduced.rec
		[ "$(stat -c %s reduced.rec)" -lt "$(stat -c %s whole.rec)" ]
		ks-stat "${stage#*:}" --format jsonl reduced.rec | cmp - expected
		ks-stat "${stage#*:}" --format jsonl long.dat 2>notes | cmp - expected
	done
}

@test "a copy by tee, and a filter before the last stage, get every payload" {
	write_long_trace why-blocked 30
	ks-read long.dat | tee copy.rec | ks-histo >bins
	ks-read long.dat | cmp - copy.rec
	ks-filter --where 'next_pid > 0' copy.rec -o filtered.rec
	ks-read long.dat | ks-filter --where 'next_pid > 0' | ks-histo | cmp - <(ks-histo filtered.rec)
}

@test "a demand ends with its process, though the shell keeps the pipe open" {
	mkfifo fifo
	ks-read "$TRACES/why-blocked.dat" >fifo &
	exec 7<fifo
	ks-histo <&7 >bins
	exec 8>fifo
	ks-read "$TRACES/why-blocked.dat" >&8 &
	exec 8>&-
	cmp - <(ks-read "$TRACES/why-blocked.dat") <&7
}

@test "a reduced stream is refused by a reader that did not ask for that reduction" {
	"$PYTHON" -c '
import msgpack, sys
for message in [{"type": "ksstream", "version": [1, 1], "machines": [{}], "streams": [{"cpus": [{"id": 0, "span": [1, 1]}]}]},
                {"type": "reduced", "demand": 2}, [1, 0, 0, 1, 7, 255, b""], {"type": "end", "count": 1}]:
    sys.stdout.buffer.write(msgpack.packb(message))' >reduced.rec
	assert_error 'reduced for another reader' ks-dump reduced.rec
	assert_error 'reduced for another reader' ks-histo reduced.rec
	assert_error 'reduced for another reader' ks-histo <(cat reduced.rec)
}
