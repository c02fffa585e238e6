#!/usr/bin/env bats
# Merge order and the bin model, compared with Debian's libkshark.
load setup

# run_oracle COMMANDS TRACE...: the result of the last command, one object per line.
run_oracle() {
	local commands=$1
	shift
	tr ';' '\n' <<<"$commands" | kshark-oracle "${@/#/$TRACES/}" | jq -c '.[]'
}

list_entries() {
	ks-dump --format jsonl | jq -c '{ts, stream, cpu, pid, system, event}'
}

# merge_with_offset OFFSET A B
merge_with_offset() {
	ks-read "$TRACES/$3" -o b.rec
	ks-read "$TRACES/$2" | ks-calib --offset "$1" | ks-merge - b.rec
}

run_trials() {
	local count=$1
	shift
	"$PYTHON" "$ROOT/tests/support/bin_trials.py" "$count" "${@/#/$TRACES/}"
}

@test "CPUs and buffers of one file are in libkshark's order" {
	local trace
	for trace in sched-basic.dat multi-buffer.dat arch-s390x.dat clock-uptime.dat; do
		run_oracle entries "$trace" >expected
		[ -s expected ]
		# libkshark leaves the uptime clock in jiffies.
		ks-read --raw-ts "$TRACES/$trace" | list_entries | cmp - expected
	done
}

@test "merged files are in libkshark's order, also where every timestamp is tied" {
	run_oracle entries sched-basic.dat sched-basic-v6.dat multi-buffer.dat >expected
	assert_equal "$(wc -l <expected)" $((3245 + 3245 + 3858))
	ks-merge <(ks-read "$TRACES/sched-basic.dat") <(ks-read "$TRACES/sched-basic-v6.dat") \
		<(ks-read "$TRACES/multi-buffer.dat") | list_entries | cmp - expected
}

@test "the ks-calib and ks-merge pipeline gives libkshark's order and bins" {
	local offset start_a start_b
	start_a=$(run_oracle entries boot-a.dat | jq -s '.[0].ts')
	start_b=$(run_oracle entries boot-b.dat | jq -s '.[0].ts')
	# The last offset makes the traces overlap.
	for offset in 300 -300 $((start_b - start_a + 300)); do
		run_oracle "offset 0 $offset;entries" boot-a.dat boot-b.dat >expected
		assert_equal "$(wc -l <expected)" $((1315 + 1213))
		merge_with_offset "$offset" boot-a.dat boot-b.dat | list_entries | cmp - expected

		run_oracle "offset 0 $offset;range 1024 $(jq -rs '"\(.[0].ts) \(.[-1].ts)"' expected);bins" \
			boot-a.dat boot-b.dat >bins
		assert_equal "$(wc -l <bins)" 1024
		merge_with_offset "$offset" boot-a.dat boot-b.dat | ks-histo --bins 1024 --format jsonl |
			jq -c '{start, "end": .end, bin, count, from, to}' | cmp - bins
	done
}

@test "random ranges, moves, filters and cells equal libkshark's" {
	run_trials 150 sched-basic.dat
}

@test "bins match libkshark across buffers and machines" {
	run_trials 40 multi-buffer.dat
	run_trials 40 sched-basic.dat sched-basic-v6.dat
	run_trials 4 kvm-host.dat kvm-guest.dat
}

@test "bins match libkshark with lost events" {
	run_trials 40 lost-overwrite.dat
	run_trials 40 arch-armhf-lost.dat
}
