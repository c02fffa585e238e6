#!/usr/bin/env bats
# ks-snapshot, and ks-why on its files. The reference is ks-why on the whole trace.
load setup
load scenario

CAUSES='[.event, .pid, .comm, .ts, .duration, (.causes | map([.kind, .pid, .comm, .duration, .waker_chain]))]'

list_causes() { ks-why --format jsonl "$@" 2>/dev/null | jq -c "$CAUSES" | sort; }
add_cycles() { ks-span --begin 'print=cycle * begin' --end 'print=cycle * end' "$@" 2>/dev/null; }
convert_to_live() { ks-merge --rows "$1" | "$PYTHON" "$ROOT/tests/support/slow_stream.py" convert live; }
count_files() { find "$1" -type f | wc -l; }

# assert_same_causes INPUT [OPTION]...
assert_same_causes() {
	rm -rf snapshots
	ks-snapshot --top 4 "${@:2}" "$1" >list
	list_causes --top 4 "$1" >expected
	assert_equal "$(wc -l <expected) $(count_files snapshots)" "4 4"
	list_causes snapshots/* | diff - expected
}

# Task 7 waits behind task 6 from 10 us to 30010 us, while CPU 1 switches 30,000 times.
print_long_wait_table() {
	echo "0 0 0 sched_switch R 6"
	echo "10 0 6 sched_waking 7 0"
	awk 'BEGIN { for (t = 11; t < 30010; t++) print t, 1, 8 + t % 2, "sched_switch R", 9 - t % 2 }'
	echo "30010 0 6 sched_switch S 7"
}

@test "the longest waits have the same causes as in the whole trace" {
	for trace in sched-basic lost-events multi-buffer rt-c cg-c dl-c; do
		assert_same_causes "$TRACES/$trace.dat"
		assert_same_causes "$TRACES/$trace.dat" --before 0 --after 0
	done
}

@test "the longest spans have the same causes and waker chains as in the whole trace" {
	for trace in inv-c chain-c; do
		add_cycles "$TRACES/$trace.dat" -o spans.rec
		assert_same_causes spans.rec
		assert_same_causes spans.rec --before 0 --after 0 --history 1
	done
}

# In iso-a the first sched_migrate_task follows a wait that began before the data. In the others,
# the context of an interval need not show the filter, or which tasks pass it.
@test "a snapshot states what the rest of the trace shows of how it was recorded" {
	for trace in iso-a filtered-follow filtered-pid filtered-cpumask; do
		rm -rf snapshots
		ks-snapshot "$TRACES/$trace.dat" >list 2>notes
		list_causes snapshots/* | diff - <(list_causes "$TRACES/$trace.dat")
		assert_equal "$(count_files snapshots)" 10
	done
	rm -r snapshots
	add_cycles "$TRACES/filtered-follow.dat" -o spans.rec
	ks-snapshot spans.rec >list 2>notes
	list_causes snapshots/* | diff - <(list_causes spans.rec)
}

@test "a snapshot reaches back to the start of a waker's timer" {
	ks-sched --sleeps "$TRACES/iso-a.dat" -o sleeps.rec 2>notes
	ks-snapshot --event sleep --top 10 sleeps.rec >list
	list_causes snapshots/* >actual
	assert_equal "$(list_causes --sleeps --min 1ms --top all sleeps.rec | comm -12 - actual | wc -l)" 10
}

@test "a snapshot reaches back to the entry into an idle state that delays its task" {
	scenario >in.rec <<-EOF
		0      0 6 sched_switch S 0
		1      0 0 cpu_idle state=3 cpu_id=0
		2      1 0 sched_switch R 5
		900000 1 5 sched_waking 7 0
		900040 0 0 cpu_idle state=4294967295 cpu_id=0
		900050 0 0 sched_switch R 7
	EOF
	ks-snapshot --pid 7 in.rec >list
	assert_equal "$(ks-why --format jsonl snapshots/* | jq -c '.causes | map([.idle_state, .duration])')" '[[3,40000],[null,10000]]'
}

@test "ks-why shows the selected interval, not a longer one in its context" {
	ks-snapshot --comm ctl --top 2 --before 1s --after 1s "$TRACES/inv-c.dat" >list
	list_causes snapshots/* | diff - <(list_causes --comm ctl --top 2 "$TRACES/inv-c.dat")
	assert_equal "$(ks-why --top 1 --format jsonl snapshots/* | jq -r .comm | xargs)" "low low"
	assert_equal "$(ks-why --format jsonl snapshots/* | jq -r .file)" "$(printf '%s\n' snapshots/*)"
	assert_equal "$(ks-why --format csv snapshots/* | grep -c ',file$')" 1
	assert_equal "$(ks-why snapshots/* | grep -c '^==> snapshots/.* <==$')" 2
}

@test "a CPU without entries in the context has its current task" {
	scenario >in.rec <<-EOF
		0      0 0 sched_switch R 6
		1      1 0 sched_switch R 5
		900000 1 5 sched_waking 7 0
		900050 0 6 sched_switch S 7
	EOF
	ks-snapshot --pid 7 in.rec >list
	assert_equal "$(ks-dump --event sched_switch snapshots/* | grep -c sched_switch)" 1
	assert_equal "$(ks-why --format jsonl snapshots/* | jq -c '.causes | map([.kind, .pid, .duration])')" '[["task",6,50000]]'
}

@test "an interval longer than the history is marked as truncated" {
	print_long_wait_table | scenario >in.rec
	ks-snapshot --pid 7 --output-directory whole in.rec >list
	assert_equal "$(find whole -name '*-30000us-pid7.rec' | wc -l)" 1
	ks-snapshot --pid 7 --history 1 in.rec >list 2>notes
	grep -q 'increase --history' notes
	ks-why snapshots/*-30000us-pid7-truncated.rec >report 2>notes
	grep -q 'lacks the start of its interval of 30.000 ms' notes
}

@test "a live stream gives the same causes, and a watermark completes a snapshot" {
	convert_to_live "$TRACES/inv-c.dat" | TMPDIR=absent ks-snapshot --top 3 >list
	list_causes snapshots/* | diff - <(list_causes --top 3 "$TRACES/inv-c.dat")
	printf '0 0 0 sched_switch R 6\n10 0 6 sched_waking 7 0\n60 0 6 sched_switch S 7\n' | scenario >in.rec
	has_snapshot() { [ -n "$(ls pending 2>/dev/null)" ]; }
	convert_to_live in.rec | "$PYTHON" -c '
import msgpack, sys
*messages, end = msgpack.Unpacker(sys.stdin.buffer)
messages.append({"type": "watermark", "ts": 10**15})
open("head", "wb").write(b"".join(map(msgpack.packb, messages)))
open("end", "wb").write(msgpack.packb(end))'
	{ cat head && wait_until has_snapshot >&2 && cat end; } | ks-snapshot --pid 7 --output-directory pending >list
	assert_equal "$(ks-why --format jsonl pending/* | jq .duration)" 50000
}

@test "a snapshot prints as the input does, with fewer symbols" {
	local range
	ks-snapshot --event hrtimer_start --top 1 --before 0 "$TRACES/cyc.dat" >list
	ks-dump --event hrtimer_start snapshots/* | tr -s ' ' | grep -o 'hrtimer_start: .*' >actual
	grep -q 'function=[a-z]' actual
	range=$(wc -l <actual)
	ks-dump --event hrtimer_start "$TRACES/cyc.dat" | tr -s ' ' | grep -o 'hrtimer_start: .*' | sed -n "1,${range}p" | diff - actual
}

@test "files of other runs are neither overwritten nor deleted" {
	ks-snapshot --top all --where 'duration > 1ms' --after 0 "$TRACES/inv-c.dat" >list
	local count
	count=$(count_files snapshots)
	cksum snapshots/* >checksums
	ks-snapshot --top 1 --after 0 "$TRACES/inv-c.dat" >list
	assert_equal "$(count_files snapshots)" $((count + 1))
	rm snapshots/*-2.rec
	cksum snapshots/* | diff - checksums
}

@test "a failed write loses no earlier snapshot" {
	{ printf '0 2 0 sched_switch R 3\n1 2 3 sched_waking 7 2\n2 2 3 sched_switch S 7\n3 2 7 sched_switch S 0\n' &&
		print_long_wait_table | awk '{ $1 += 100000; print }'; } | scenario >in.rec
	run_with_size_limit() { convert_to_live in.rec | (ulimit -f 200 && ks-snapshot --pid 7 --top 1); }
	assert_error 'File too large' run_with_size_limit
	assert_equal "$(count_files snapshots) $(ks-why --format jsonl snapshots/* | jq .duration)" "1 1000"
}

@test "bad options and an unusable directory are refused" {
	touch file
	assert_error 'file/a: cannot store snapshots there' ks-snapshot --output-directory file/a "$TRACES/inv-c.dat"
	assert_error "before: '-1ms' is negative" ks-snapshot --before -1ms "$TRACES/inv-c.dat"
	assert_error 'top' ks-snapshot --top 0 "$TRACES/inv-c.dat"
}
