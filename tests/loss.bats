#!/usr/bin/env bats
# Loss that only the kernel's statistics show, and ks-info --check on time windows.
load setup

# list_gaps [OPTION]... FILE: "ts cpu event" of each loss mark, followed by its count.
list_gaps() {
	ks-read "$@" | ks-dump --format jsonl |
		jq -r 'select(.system == "ks") | "\(.ts) \(.cpu) \(.event)\(.fields.count // "")"' | paste -sd ,
}

# list_checks < STREAM: "check cpu" of each finding, then the exit status.
list_checks() {
	local status=0
	ks-info --check --format jsonl >findings.jsonl || status=$?
	{ jq -r '"\(.check) \(.cpu)"' findings.jsonl && echo "status $status"; } | paste -sd ,
}

# describe_pages CPU FIRST STEP LAST: one page, with one event, for each of these times.
describe_pages() {
	seq "$2" "$3" "$4" | sed "s/^/$1 /"
}

@test "a CPU with fewer events than the kernel read has a gap before its first event" {
	assert_equal "$(list_gaps "$TRACES/fewer-than-read.dat")" "1000000000 0 lost_begin,1900000000 0 lost4999"
	assert_equal "$(ks-read "$TRACES/fewer-than-read.dat" | list_checks)" "lost 0,status 1"
	grep -F 'did not overflow' findings.jsonl
}

@test "an overrun that no page flags is a gap before the CPU's first event" {
	printf '%s\n' 'stats 1 read=2 overrun=7' '0 10,90' '1 50,60' | tracedat pages >short.dat
	assert_equal "$(list_gaps short.dat)" "10 1 lost_begin,50 1 lost7"
	{ echo 'stats 1 read=40 overrun=7' && echo '0 1000,90000' && describe_pages 1 1001 1 1040; } | tracedat pages >long.dat
	assert_equal "$(list_gaps long.dat)" "1000 1 lost_begin,1001 1 lost7"
}

@test "an overrun that a page flags is marked once" {
	{ echo 'stats 0 read=41 overrun=7' && describe_pages 0 1 1 20 && echo '0 30 lost=7' && describe_pages 0 31 1 50; } |
		tracedat pages >t.dat
	assert_equal "$(list_gaps t.dat)" "20 0 lost_begin,30 0 lost7"
	assert_equal "$(list_gaps "$TRACES/flight.dat" | tr , '\n' | grep ' 0 ' | xargs)" \
		"17357677470 0 lost_begin 18998882010 0 lost75421"
}

@test "a CPU that had events and has no pages is one gap" {
	printf '%s\n' 'stats 1 read=5' 'stats 2 read=0' '0 10,90' | tracedat pages >t.dat
	assert_equal "$(list_gaps t.dat)" "10 1 lost_begin,90 1 lost5"
}

@test "a CPU that starts late and holds every event has no gap" {
	{ echo 'stats 1 read=40' && echo '0 10,900' && describe_pages 1 801 1 840; } | tracedat pages >t.dat
	assert_equal "$(ks-read t.dat | list_checks)" "status 0"
}

@test "events that may be missing after a CPU's last one are a gap at its end" {
	printf '%s\n' 'stats 1 read=9 oldest=80000' '0 10000,90000' '1 20000,30000' | tracedat pages >truncated.dat
	assert_equal "$(list_gaps truncated.dat)" "10000 1 lost_begin,20000 1 lost-1,30000 1 lost_begin,90000 1 lost-1"
	printf '%s\n' 'stats 1 read=2 dropped=4' '0 10,90' '1 20,30' | tracedat pages >full.dat
	assert_equal "$(list_gaps full.dat)" "30 1 lost_begin,90 1 lost-1"
	{ echo 'stats 1 read=43' && echo '0 1,90' && describe_pages 1 1 1 40; } | tracedat pages >few.dat
	assert_equal "$(list_gaps few.dat)" "40 1 lost_begin,90 1 lost3"
}

@test "--check passes the complete part of a wrapped flight recorder, and fails the rest" {
	ks-read "$TRACES/flight.dat" -o full.rec
	assert_equal "$(list_checks <full.rec)" "lost 0,lost 1,statistics 0,statistics 1,status 1"
	assert_equal "$(ks-read --from 19.0s "$TRACES/flight.dat" | list_checks)" "status 0"
	assert_equal "$(ks-filter --from 19.0s full.rec | list_checks)" "status 0"
	assert_equal "$(ks-filter --from 18s --to 18.5s full.rec | list_checks)" "lost 0,statistics 0,status 1"
}

@test "a gap that only touches a window's bound from outside is not loss in the window" {
	printf '%s\n' '0 10,20' '0 40,50 lost=1' '0 70 lost=2' '0 70,80 lost=3' | tracedat pages >t.dat
	assert_equal "$(ks-read --from 40 --to 50 t.dat | list_checks)" "status 0"
	assert_equal "$(list_gaps --from 39 --to 51 t.dat)" "39 0 lost_begin,40 0 lost1,50 0 lost_begin,51 0 lost2"
	assert_equal "$(list_gaps --from 30 --to 30 t.dat)" "30 0 lost_begin,30 0 lost1"
	assert_equal "$(list_gaps --from 70 --to 70 t.dat)" "70 0 lost_begin,70 0 lost3"
	assert_equal "$(ks-read --from 18.998882010s "$TRACES/flight.dat" | list_checks)" "status 0"
}

@test "--check fails any window of a CPU that dropped events at unknown times" {
	printf '%s\n' 'stats 0 read=3 dropped=4' '0 10,50,90' | tracedat pages >t.dat
	assert_equal "$(ks-read --from 20 --to 60 t.dat | list_checks)" "statistics 0,status 1"
}
