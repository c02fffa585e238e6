#!/usr/bin/env bats
# ks-sched on events whose order is in doubt: equal timestamps and clock skew.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

@test "within a timestamp, events are taken in an order that fits" {
	assert_equal "$(scenario <<-EOF | waits
		0  2 0 sched_switch R 7
		10 0 0 sched_switch R 7
		10 1 5 sched_waking 7 2
		10 1 5 sched_wakeup 7 0
		10 2 7 sched_switch S 0
	EOF
	)" "wakeup_latency 7 0"
	assert_equal "$(cat notes)" ""
}

@test "migrations tell which of two tied runs came last" {
	assert_equal "$(scenario <<-EOF | waits
		0  2 0 sched_wakeup_new 7 2
		10 0 0 sched_waking 7 1
		10 1 0 sched_migrate_task 7 2 1
		10 1 0 sched_switch R 7
		10 1 7 sched_switch D 0
		10 2 0 sched_switch R 7
		10 2 7 sched_switch R 0
		20 2 0 sched_wakeup 7 1
		30 1 0 sched_switch R 7
	EOF
	)" "preempt_latency 7 0|wakeup_latency 7 10|wakeup_latency 7 20"
}

@test "what follows tells whether a wake-up came before or after the sleep it ties with" {
	local tie='0 1 0 sched_switch R 7
		10 0 5 sched_waking 7 1
		10 0 5 sched_wakeup 7 1
		10 1 7 sched_switch S 0'
	assert_equal "$(printf '%s\n' "$tie" '30 1 0 sched_switch R 7' | scenario | waits)" "wakeup_latency 7 20"
	assert_equal "$(printf '%s\n' "$tie" '25 0 5 sched_waking 7 1' '26 0 5 sched_wakeup 7 1' \
		'30 1 0 sched_switch R 7' | scenario | waits)" "wakeup_latency 7 5"
	assert_equal "$(printf '%s\n' "$tie" '30 1 0 print' | scenario | waits)" "discarded 7 20"
}

@test "the timelines of rules 5 and 7 in ks-sched(1) give the stated waits" {
	local start=$'0 0 5 sched_wakeup 7 1\n1 1 0 sched_switch R 7' switch_out='1 7 sched_switch S 0'
	assert_equal "$(printf '%s\n' "$start" '10 0 5 sched_waking 7 1' '11 0 5 sched_wakeup 7 1' "12 $switch_out" |
		scenario | waits)" "wakeup_latency 7 1"
	assert_equal "$(printf '%s\n' "$start" '10 0 5 sched_waking 7 1' "12 $switch_out" '14 0 5 sched_wakeup 7 1' \
		'20 1 0 sched_switch R 7' | scenario | waits)" "wakeup_latency 7 1|wakeup_latency 7 8"
	assert_equal "$(printf '%s\n' "$start" '10 0 5 sched_wakeup 7 1' "10 $switch_out" '30 1 0 sched_switch R 7' |
		scenario | waits)" "wakeup_latency 7 1|wakeup_latency 7 20"
}

@test "a wait that differs between two possible orders is discarded" {
	# Either 7 has waited since 10 and is woken in vain at 30, or the other way round.
	assert_equal "$(scenario <<-EOF | ks-sched | entries '[wpod]*' '"\(.fields.reason) \(.fields.duration)"'
		0  1 0 sched_switch R 7
		10 0 5 sched_waking 7 1
		10 0 5 sched_wakeup 7 1
		10 1 7 sched_switch S 0
		30 0 5 sched_waking 7 1
		30 0 5 sched_wakeup 7 1
		30 1 0 sched_switch R 7
	EOF
	)" "ambiguous 20000"
}

@test "a tie too large to search reports no wait from within it" {
	awk 'BEGIN {
		print 0, 1, 7, "sched_switch S 0"
		for (i = 0; i < 600; i++) {
			print 5, 0, 5, "sched_waking 7 1"
			print 5, 0, 5, "sched_wakeup 7 1"
			print 5, 1, 0, "sched_switch R 7"
			print 5, 1, 7, "sched_switch S 0"
		} }' | scenario | ks-sched | entries '[wpod]*' .event | tr '|' '\n' | sort -u >events
	assert_equal "$(cat events)" discarded
}

@test "a CPU whose clock lags invents no long wait" {
	printf 'ts,offset,cpu\n0,0,0\n0,0,1\n0,-100000,2\n0,0,3\n' >skew.csv
	ks-read "$TRACES/why-blocked.dat" | ks-calib --table skew.csv | ks-sched 2>notes -o out.rec
	# Only the victim's wait is truly longer than 6 ms.
	assert_equal "$(entries '[wo]*' 'select(.fields.duration > 6000000).pid' <out.rec)" 194
	grep 'some waits may be missing' notes
}

@test "the global clock's ties leave under one switch-in in ten thousand unexplained" {
	require_corpus
	require_plain_build
	local switches
	switches=$(ks-read "$CORPUS/big/big-sched.dat" | ks-sched 2>notes | ks-stat --by event --format jsonl |
		jq 'select(.event | endswith("sched_switch")).count')
	[ "$(grep -oP 'without a wake-up: \K\d+' notes || echo 0)" -lt $((switches / 10000)) ]
}

@test "a preemption that skew sorts after the task's next run is no long wait" {
	local cpu offset_us
	# Without skew, only the victim (194) waits longer than 6 ms.
	for offset_us in -300 900 -3000; do
		for cpu in 0 1 2 3; do
			printf 'ts,offset,cpu\n0,%dus,%d\n' "$offset_us" "$cpu" >skew.csv
			ks-read "$TRACES/why-blocked.dat" | ks-calib --table skew.csv 2>notes | ks-sched -o out.rec 2>notes
			assert_equal "$cpu $offset_us $(query_entries "map(select(.event != \"discarded\" and .pid != 194 and
				.duration > 6000000 + 1000 * ${offset_us#-}))" <out.rec)" "$cpu $offset_us []"
		done
	done
}

@test "a birth that skew sorts after the task's first run starts no wait" {
	assert_equal "$(scenario <<-EOF | ks-sched | query_entries 'map(select(.pid == 7) | .event, .reason)'
		0     0 0 sched_wakeup_new 5 0
		1     0 0 sched_switch R 5
		2     0 5 sched_wakeup 5 0
		9000  1 0 sched_switch R 7
		9050  1 7 sched_switch S 0
		9200  0 5 sched_wakeup_new 7 1
		90000 0 5 print
	EOF
	)" '["discarded","unknown_start"]'
}
