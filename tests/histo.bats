#!/usr/bin/env bats
# ks-histo. kshark.bats holds its ranges and cells to libkshark.
load setup

# query_rows FILTER OPTION...: a jq filter on all rows.
query_rows() {
	local filter=$1
	shift
	ks-histo --format jsonl "$@" | jq -cs "$filter"
}

# write_events TS...: a hand-made stream, which has no span.
write_events() {
	printf '%s 0 0 1 7 255 \n' "$@" | records write rows
}

@test "every bin is printed, and an overflow bin only if it holds something" {
	write_events 100 105 110 140 >a.rec
	assert_equal "$(query_rows 'map([.bin, .start, .end, .count])' --bins 4 a.rec)" \
		'[[0,100,110,2],[1,110,120,1],[2,120,130,0],[3,130,140,1]]'
	assert_equal "$(query_rows 'map([.bin, .start, .end, .count])' --bins 1 --from 105 --to +10 <a.rec)" \
		'[[-2,100,105,1],[0,105,110,2],[-1,110,140,1]]'
}

@test "a range that is no multiple of the bins is padded at both ends" {
	# 35 in 4 bins: size 9, 1 to spare. 33 in 8 bins: size 5, 7 to spare.
	assert_equal "$(write_events 100 135 | query_rows '.[0] | [.from, .to]' --bins 4)" '[100,136]'
	assert_equal "$(write_events -100 -67 | query_rows '.[0] | [.from, .to]' --bins 8)" '[-103,-63]'
}

@test "one end of the range may lie beyond the data" {
	write_events 100 140 >a.rec
	assert_equal "$(query_rows 'map([.bin, .count])' --bins 1 --from 500 a.rec)" '[[-2,2],[0,0]]'
	assert_equal "$(query_rows 'map([.bin, .count])' --bins 1 --to 50 a.rec)" '[[0,0],[-1,2]]'
}

@test "the range that the table states gives the same table again" {
	local words
	ks-read "$TRACES/sched-basic.dat" -o a.rec
	ks-histo --bins 7 --zoom-in 0.9@2 --shift 3 a.rec >first
	read -ra words <first
	ks-histo "${words[@]:1:6}" a.rec | cmp - first
}

@test "counts sum to the recorded events by every key, also after ks-sched" {
	local by
	ks-read "$TRACES/multi-buffer.dat" | ks-sched -o a.rec
	for by in stream cpu task event; do
		assert_equal "$(query_rows 'map(.count) | add' --by "$by" --from +50ms --to +90ms a.rec)" 3858
	done
}

@test "counts by event are those of trace-cmd report" {
	trace-cmd report -N "$TRACES/sched-basic.dat" | grep -o ' sched_[a-z_]*: ' | tr -d ' :' |
		LC_ALL=C sort | uniq -c | awk '{ print $2, $1 }' >expected
	ks-read "$TRACES/sched-basic.dat" | ks-histo --by event --format jsonl |
		jq -rs 'group_by(.event)[] | "\(.[0].event) \(map(.count) | add)"' | cmp - expected
}

@test "formats of one name are one event" {
	ks-pack -o a.rec <<-EOF
		{"ts": 1, "event": "app/step", "fields": {"a": 1}}
		{"ts": 2, "event": "app/step", "fields": {"b": "text"}}
		{"ts": 3, "event": "other/step"}
	EOF
	assert_equal "$(query_rows 'map([.system, .event, .count]) | sort' --bins 1 --by event a.rec)" \
		'[["app","step",2],["other","step",1]]'
}

@test "lost events are those of trace-cmd report, and gaps without a count are told apart" {
	trace-cmd report -N "$TRACES/lost-events.dat" | grep 'EVENTS DROPPED' >drops
	ks-read "$TRACES/lost-events.dat" -o a.rec
	assert_equal "$(query_rows '[(map(.lost), map(.gaps), map(.uncounted_gaps)) | add]' a.rec)" \
		"[$(awk -F '[[ ]+' '{ n += $2 } END { print n }' drops),$(wc -l <drops),$(grep -c '\[EVENTS' drops)]"
}

@test "a bin inside a gap does not pass for an idle one" {
	records write rows >a.rec <<-EOF
		100 0 0 1 7 255
		100 0 0 1 -1 255
		125 0 0 1 -2 255 00000000000000000900000000000000
		130 0 0 1 7 255
	EOF
	assert_equal "$(query_rows 'map([.count, .lost, .gap_time])' --bins 3 a.rec)" '[[1,0,10],[0,0,10],[1,9,5]]'
}

@test "a cell whose entries are all hidden is printed, and an empty one is not" {
	records write matrices >a.rec <<-EOF
		100 0 0 5 7 248
		101 0 1 6 7 250
		130 0 0 5 7 248
		131 0 0 8 7 255
	EOF
	assert_equal "$(query_rows 'map([.bin, .cpu, .count, .hidden, .visible, .first_pid, .first_visible_pid])' \
		--bins 3 --by cpu a.rec)" \
		'[[0,0,1,1,false,5,null],[0,1,1,1,false,6,6],[2,0,2,1,true,5,8]]'
}

@test "waits sum to the independent figures however the bins cut them" {
	local options
	ks-read "$TRACES/why-blocked.dat" | ks-sched -o a.rec
	for options in '--bins 1' '--bins 997 --by cpu' '--by task --from 15.45s --to 15.46s'; do
		# shellcheck disable=SC2086 # several words
		assert_equal "$(query_rows '[((map(.waits), map(.wait_time)) | add), (map(.max_wait) | max)]' $options a.rec)" \
			"[$((848 + 10)),$((107451929 + 2019609)),39473921]"
	done
}

@test "a run and a wait fill the bins that they span, where their tasks have no event" {
	ks-read "$TRACES/why-blocked.dat" | ks-sched -o a.rec
	assert_equal "$(query_rows 'map(select(.bin >= 0 and .pid >= 194 and .pid <= 195) | [.comm, .busy, .wait_time, .waits])' \
		--by task --bins 2 --from 15.45s --to 15.47s a.rec)" \
		'[["victim",0,10000000,0],["hog",10000000,0,0],["victim",0,10000000,0],["hog",10000000,0,0]]'
}

@test "busy time is unknown, not zero, where the stream has no runs" {
	ks-read "$TRACES/why-blocked.dat" | ks-sched | ks-filter --event wakeup_latency -o a.rec
	assert_equal "$(query_rows 'map([.busy, .waits])' --bins 1 a.rec)" '[[null,848]]'
	ks-read "$TRACES/why-blocked.dat" | ks-sched | ks-merge - <(ks-read "$TRACES/boot-a.dat") -o b.rec
	assert_equal "$(query_rows 'map([.stream, .waits])' --bins 1 --by stream b.rec)" '[[0,858],[1,null]]'
}

@test "a task has the name that it had in the bin" {
	# The saved name of pid 138 is init.
	assert_equal "$(ks-read "$TRACES/kvm-guest.dat" | query_rows 'map(select(.pid == 138))[-1].comm' --by task)" '"victim"'
}

@test "an interval without a duration is refused" {
	echo '100 0 0 1 -6 255' | records write rows >a.rec
	assert_error 'a.rec: .* at 100 has no valid duration' ks-histo a.rec
	[ ! -s refused.out ]
}

@test "cycles are not shown as seconds" {
	ks-read "$TRACES/clock-x86-tsc.dat" -o a.rec
	ks-histo --bins 2 a.rec >table
	grep -Eq '^Range: --bins 2 --from [0-9]+ --to [0-9]+ \([0-9]+ cycles a bin\)$' table
	run ! grep -F . table
	assert_error 'counts cycles' ks-histo --jump 1s a.rec
}

@test "an empty trace has no bins, unless a range is given" {
	ks-read "$TRACES/empty.dat" -o a.rec
	assert_equal "$(query_rows length a.rec)" 0
	assert_equal "$(query_rows length --from +1ms --zoom-in 0.5 --shift 1 --jump 5 a.rec)" 0
	assert_equal "$(query_rows 'map(.count)' --from 1 --to 9 --bins 2 a.rec)" '[0,0]'
}

@test "bad ranges are refused" {
	write_events 100 140 >a.rec
	assert_error 'from 1 to 16777216' ks-histo --bins 0 a.rec
	assert_error 'is after --to' ks-histo --from 9 --to 5 a.rec
	assert_error 'not a fraction from 0 to 1' ks-histo --zoom-in 2 a.rec
	assert_error 'not a fraction' ks-histo --zoom-out nan a.rec
	assert_error 'bins are 0 to 3' ks-histo --zoom-in 0.5@4 --bins 4 a.rec
	write_events -9000000000000000000 9000000000000000000 >b.rec
	assert_error 'b.rec: .*narrow it' ks-histo b.rec
	assert_equal "$(query_rows 'map(.count)' --from 0 --to 1 --bins 1 b.rec)" '[1,0,1]'
}

@test "on a terminal each bin has a bar in proportion, and the longest ends at the edge" {
	write_events 100 101 102 103 110 111 130 >a.rec
	script -qec 'stty cols 64; LC_ALL=C ks-histo --bins 3 a.rec' /dev/null </dev/null | tr -d '\r' >screen
	assert_equal "$(tail -n 3 screen | awk '{ print length($4), length($0) }' | paste -sd ,)" '39 64,20 45,10 35'
	ks-histo --bins 3 a.rec >table
	run ! grep '#' table
}

@test "memory follows the occupied cells, not tasks times bins" {
	require_plain_build
	seq 0 19999 | awk '{ print $1, 0, 0, $1, 7, 255 }' | records write matrices >a.rec
	assert_equal "$(ks-histo --by task --bins 20000 --format csv a.rec | wc -l)" 20001
	[ "$(measure_peak_kib ks-histo --by task --bins 20000 --format csv a.rec)" -lt 32768 ]
}

@test "cycles that the file labels as nanoseconds are not shown as seconds" {
	ks-read "$TRACES/pair-x86-tsc.dat" -o tsc.rec
	ks-histo tsc.rec >table
	grep -Eq '^Range: --bins 50 --from [0-9]+ --to [0-9]+ ' table
	ks-calib --hz 2596000000 tsc.rec | ks-histo >table
	grep -Eq '^Range: --bins 50 --from [0-9.]+s ' table
}

@test "after ks-sched, events are grouped under the pid that trace-cmd reports" {
	trace-cmd report -N "$TRACES/bio-a.dat" | sed -nE 's/.*-([0-9]+) +\[[0-9]+\] .*/\1/p' |
		sort -n | uniq -c | awk '{ print $2, $1 }' >expected
	ks-read "$TRACES/bio-a.dat" -o plain.rec
	ks-sched plain.rec -o a.rec
	ks-histo --bins 1 --by task --format jsonl a.rec |
		jq -r 'select(.count > 0) | "\(.pid) \(.count)"' | diff expected -
	ks-filter --event kernel_stack a.rec -o stacks.rec
	assert_equal "$(query_rows 'map(select(.pid == 180) | [.comm, .count])' --bins 1 --by task stacks.rec)" '[["ctl",258]]'
	# These matrices have rewritten pids and no derived entries.
	local pids='map([.first_pid, .last_pid, .first_visible_pid, .last_visible_pid])'
	assert_equal "$(ks-filter --event sched_switch a.rec | query_rows "$pids" --by cpu)" \
		"$(ks-filter --event sched_switch plain.rec | query_rows "$pids" --by cpu)"
}

@test "the time before a wrapped CPU's data is a gap, with unknown busy time" {
	# The recording spans 17.357 to 19.436 s, and CPU 0's first event is at 18.999 s.
	ks-read "$TRACES/flight.dat" | ks-sched -o a.rec
	assert_equal "$(query_rows 'map(select(.cpu == 0 and .bin >= 0) | [.gap_time, .busy])' --by cpu --bins 2 --from 17.5s --to 18.5s a.rec)" \
		'[[500000000,null],[500000000,null]]'
	ks-read "$TRACES/fewer-than-read.dat" -o b.rec
	assert_equal "$(query_rows 'map([.cpu, .gap_time, .lost])' --by cpu --bins 1 b.rec)" '[[0,900000000,4999],[1,0,0]]'
}

@test "too many cells are refused within 1 GB and a second of CPU time" {
	require_plain_build
	local by
	ks-read "$TRACES/sched-basic.dat" | ks-sched -o a.rec
	for by in task cpu stream event; do
		assert_error 'more than 3000000 cells' /usr/bin/time -qf '%M %U' -o usage ks-histo --bins 16777216 --by "$by" a.rec
		awk '{ exit !($1 < 1000000 && $2 < 1) }' usage
	done
}

@test "a wait that began before the data is open, and fills its bins" {
	# The wait ends at 15.479660330 s.
	ks-read --from 15.441s --to 15.501s "$TRACES/why-blocked.dat" | ks-sched -o a.rec
	assert_equal "$(query_rows 'map(select(.pid == 194) | [.open, .open_time, .discarded])' --by task --bins 3 a.rec)" \
		'[[0,20000000,0],[1,18660330,0],[0,0,0]]'
}

@test "selector options give the result of ks-filter, but the window sets the range" {
	ks-read "$TRACES/why-blocked.dat" -o in.rec
	ks-histo --from 15.44 --duration 50ms --cpu 1 in.rec |
		cmp - <(ks-filter --cpu 1 in.rec | ks-histo --from 15.44s --to 15.49s)
	ks-histo --event wakeup_latency --comm victim in.rec |
		cmp - <(ks-sched in.rec | ks-filter --event wakeup_latency --comm victim | ks-histo)
}
