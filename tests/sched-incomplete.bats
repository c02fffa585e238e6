#!/usr/bin/env bats
# ks-sched on incomplete recordings: gaps, time windows and the kernel's filters.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

@test "a wait that overlaps a wrapped buffer is discarded" {
	assert_equal "$(scenario <<-EOF | waits
		100 0 5 sched_wakeup 7 1
		100 1 0 ks/lost_begin
		800 1 0 ks/lost
		800 1 0 sched_switch R 6
		900 1 6 sched_switch S 7
	EOF
	)" "discarded 6 700|discarded 7 800"
}

@test "loss in a buffer without scheduler events discards nothing" {
	assert_equal "$(scenario <<-EOF | waits
		0  1:0 5 print
		10 0:0 5 sched_wakeup 7 0
		11 1:0 5 ks/lost_begin
		15 1:0 5 ks/lost
		20 0:0 5 sched_switch S 7
	EOF
	)" "wakeup_latency 7 10"
}

@test "a CPU without data discards the waits that name it, and makes later ones uncertain" {
	assert_equal "$(scenario <<-EOF | ks-sched | entries '[wd]*' '"\(.pid) \(.fields.reason // .fields.uncertain)"'
		10 0 0 sched_wakeup 6 0
		20 0 0 sched_switch R 6
		30 0 6 sched_wakeup 7 3
		40 0 6 sched_wakeup 8 0
		50 0 6 sched_switch S 8
		60 0 8 sched_switch S 7
	EOF
	)" "6 0|8 1|7 untraced_cpu"
}

@test "a wait that the end of the trace cuts is open, and fails a budget" {
	ks-read --to 15.479s "$TRACES/why-blocked.dat" | ks-sched -o cut.rec
	# From the waking at 15.440186409.
	assert_equal "$(entries open_wait 'select(.pid == 194).fields.duration' <cut.rec)" 38813591
	ks-filter --comm victim cut.rec -o victim.rec
	run -1 ks-stat --fail-if 'max > 10ms' victim.rec
	run -1 ks-stat --fail-if 'max > 1ms' victim.rec
}

@test "a waking whose sched_wakeup the end of the trace cuts off is counted as discarded" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 5 sched_wakeup 7 1
		1  1 0 sched_switch R 7
		10 0 5 sched_waking 7 1
		11 1 7 sched_switch S 0
		15 0 5 print
	EOF
	)" "wakeup_latency 7 1|discarded 7 4"
}

@test "a wait whose waking was lost is counted, as uncertain" {
	scenario <<-EOF | ks-sched -o out.rec
		0  0 5 sched_waking 7 1
		1  0 5 sched_wakeup 7 1
		2  1 0 sched_switch R 7
		3  1 7 sched_switch S 0
		3  0 5 print
		3  0 5 ks/lost_begin
		20 0 5 ks/lost
		20 0 5 sched_wakeup 7 1
		25 1 0 sched_switch R 7
	EOF
	assert_equal "$(entries '[wd]*' '.fields | select(.duration) | "\(.duration) \(.uncertain)"' <out.rec)" "2000 0|5000 1"
	ks-why --top 1 out.rec | grep 'Uncertain: it began earlier'
	run -1 ks-stat --fail-if 'uncertain > 0' out.rec
	# From the trace's first gap on.
	ks-read "$TRACES/lost-events.dat" | ks-sched 2>/dev/null | ks-filter --from 87.96s --event wakeup_latency |
		ks-dump --format jsonl >lossy
	assert_equal "$(jq -sc 'map(select(.fields.start).fields | [.start == "sched_wakeup", .uncertain]) | unique' lossy)" \
		"[[false,0],[true,1]]"
}

@test "signs of unflagged loss are counted" {
	scenario <<-EOF | waits
		0  0 0 sched_wakeup 7
		1  0 0 sched_switch R 7
		10 0 7 sched_switch S 0
		20 0 0 sched_switch R 7
		30 0 9 sched_switch S 0
	EOF
	grep 'without a wake-up: 1, switches from an unexpected task: 1' notes
}

@test "without wake-up events, each sleep leaves a discarded wait of its task" {
	assert_equal "$(scenario <<-EOF | ks-sched 2>notes | query_entries 'map([.reason, .kind, .duration])'
		0  0 7 sched_switch S 0
		30 0 0 sched_switch R 7
		40 0 7 sched_switch S 0
		90 0 0 print
	EOF
	)" '[["no_wakeup","wakeup",30000],["no_wakeup","wakeup",50000]]'
	ks-read "$TRACES/why-blocked.dat" | ks-filter --event sched_switch | ks-sched 2>notes |
		ks-filter --comm victim -o victim.rec
	run -1 ks-stat --fail-if 'max > 20ms' victim.rec
	grep 'keep sched_waking in ks-filter' notes
}

@test "a wait that began before the window is open and initial, with its lower bound" {
	analyse_trace why-blocked --from 15.441s --to 15.6s
	assert_equal "$(query_entries 'map(select(.initial == 1) | [.event, .comm, .start_ts, .ts])' <out.rec)" \
		'[["open_wait","victim",15441000000,15479660330]]'
	ks-filter --comm victim out.rec -o victim.rec
	run -1 ks-stat --fail-if 'max > 20ms' victim.rec
	ks-stat --fail-if 'max > 40ms' victim.rec
}

@test "a first switch-in ends an initial wait only if forks and wake-ups are recorded" {
	local first='0 0 5 print' woken='10 0 5 sched_wakeup 900 0' born='10 0 5 sched_wakeup_new 900 0'
	local switch='50 0 5 sched_switch X 300' query='map(select(.pid == 300) | .reason // .event)'
	assert_equal "$(printf '%s\n' "$first" "$born" "$woken" "$switch" | scenario | ks-sched | query_entries "$query")" '["open_wait"]'
	assert_equal "$(printf '%s\n' "$first" "$woken" "$switch" | scenario | ks-sched | query_entries "$query")" '["unknown_start"]'
	assert_equal "$(printf '%s\n' "$first" "$switch" | scenario | ks-sched 2>notes | query_entries "$query")" '["unknown_start"]'
	assert_equal "$(printf '%s\n' "$first" "$woken" '20 0 5 sched_process_fork child_pid=300' "$switch" | scenario | ks-sched |
		query_entries 'map(select(.pid == 300) | .reason, .duration)')" '["no_wakeup",30000]'
}

@test "a pid below 300 and below an older task's proves an initial wait without fork events" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 5 print
		10 0 5 sched_wakeup 900 0
		50 0 5 sched_switch X 299
		60 0 299 sched_switch X 900
	EOF
	)" "open_wait 299 50|wakeup_latency 900 50"
	# Task 195 occupies CPU 3 from the start of the data at 8.413005283 until 194 runs.
	analyse_trace marker-names
	assert_equal "$(query_entries 'map(select(.pid == 194 and .initial == 1) | [.event, .start_ts, .ts])' <out.rec)" \
		'[["open_wait",8413005283,8416141314]]'
}

@test "the tasks forked in a recording without sched_wakeup_new have no initial wait, and fail no budget" {
	analyse_trace pair-local
	assert_equal "$(query_entries 'map(select(.initial == 1 and .duration > 10000000))' <out.rec)" '[]'
	ks-stat --fail-if 'max > 100ms' out.rec
}

@test "a wait whose sched_waking precedes the window is uncertain and initial" {
	analyse_trace inv-b --from 12837367985
	assert_equal "$(query_entries 'map(select(.ts == 12840490056) | [.reason // .event, .duration, .uncertain, .initial])' <out.rec)" \
		'[["wakeup_latency",733623,1,1],["unknown_start",3122071,null,1]]'
}

@test "a pid filter keeps the waits of the tasks that it selects, and invents none of others" {
	local name pid start_ts end_ts
	while read -r name pid start_ts end_ts; do
		analyse_trace "$name"
		assert_equal "$(query_entries 'map(select(.event != "discarded")) |
			[(map(select(.duration > 1000000).pid) | unique), (max_by(.duration) | .pid, .start_ts, .ts)]' <out.rec)" \
			"[[$pid],$pid,$start_ts,$end_ts]"
		assert_equal "$(query_entries "map(select(.event == \"discarded\" and .pid == $pid and .initial == 0))" <out.rec)" '[]'
	done <<-EOF
		filtered-follow 322 91747198320 91791893940
		filtered-pid 166 74192039850 74204304520
	EOF
}

@test "under a filter on the next task, each switch-in leaves an entry of that task" {
	analyse_trace filtered-next-comm
	assert_equal "$(query_entries '[(map(select(.pid == 773).ts) | unique | length), any(.event == "open_wait")]' <out.rec)" \
		'[580,false]'
	ks-filter --comm ctl out.rec -o ctl.rec
	run -1 ks-stat --fail-if 'max > 50ms' ctl.rec
}

@test "under a CPU mask a pinned task keeps its waits, and no wait is left open" {
	analyse_trace filtered-cpumask
	assert_equal "$(query_entries 'map(select(.pid == 164 and .event == "wakeup_latency")) | max_by(.duration) |
		[.start_ts, .ts]' <out.rec)" '[54207155730,54225869600]'
	assert_equal "$(scenario <<-EOF | ks-sched | query_entries 'map(select(.pid == 7) | .reason)'
		0  0 7 sched_wakeup 5 1
		10 0 7 sched_switch R 8
		90 0 8 print
	EOF
	)" '["untraced_cpu"]'
}

@test "after one unflagged loss, waits are reported again once 1,024 switches agree" {
	awk 'BEGIN {
		print 0, 0, 0, "sched_switch R 7"
		for (i = 1; i <= 2000; i++)
			print i, 0, 7 + i % 2, "sched_switch R", 8 - i % 2
		}' | scenario | ks-sched -o out.rec 2>notes
	assert_equal "$(query_entries 'map(select(.event == "preempt_latency")) | [length, .[0].ts]' <out.rec)" '[977,1024000]'
}

@test "the switches that trace-cmd omits between its own recorders cost no other task its waits" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 7 sched_switch R 8 prev_comm=a next_comm=trace-cmd
		10 0 9 sched_switch X 6 prev_comm=trace-cmd next_comm=b
		20 0 6 sched_switch X 7 prev_comm=b next_comm=a
	EOF
	)" "discarded 9 10|discarded 6 10|preempt_latency 7 20"
}
