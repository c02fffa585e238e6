#!/usr/bin/env bats
# ks-why's time and memory.
load setup
load scenario
load why

@test "a starved task needs constant memory, and gets every cause" {
	require_plain_build
	starve() {
		awk -v n="$1" 'BEGIN {
			line = "{\"ts\":%d,\"pid\":%d,\"event\":\"sched_switch\",\"fields\":{\"prev_state\":0,\"next_pid\":%d}}\n"
			printf line, 0, 7, 5
			for (i = 1; i <= n; i++) printf line, 1000 * i, 6 - i % 2, 5 + i % 2
		}' | ks-pack
	}
	starve 10000 >short.rec
	starve 200000 >long.rec
	assert_equal "$(get_causes <long.rec)" "task 5 100000|task 6 100000"
	[ "$(measure_peak_kib ks-why long.rec)" -lt $(($(measure_peak_kib ks-why short.rec) + 1500)) ]
}

# create_round_robin TASKS ROUNDS STATE: tasks from pid 100 are woken together and take turns, each
# leaving the CPU in STATE.
create_round_robin() {
	awk -v tasks="$1" -v rounds="$2" -v state="$3" 'BEGIN {
		for (i = 0; i < tasks; i++)
			printf "{\"ts\":%d,\"pid\":0,\"event\":\"sched_wakeup\",\"fields\":{\"pid\":%d}}\n", i, 100 + i
		line = "{\"ts\":%d,\"pid\":%d,\"event\":\"sched_switch\",\"fields\":{\"prev_state\":%d,\"next_pid\":%d}}\n"
		for (i = 0; i < tasks * rounds; i++)
			printf line, tasks + 1000 * i, i ? 100 + (i - 1) % tasks : 0, i ? state : 0, 100 + i % tasks
	}' | ks-pack
}

@test "time is linear in tasks that alternate on a CPU" {
	# Attributing every wait takes 2,000,000,000 additions. The limit is on CPU seconds.
	create_round_robin 20000 5 0 >in.rec
	(ulimit -t 20 && ks-why --top 1 --format jsonl in.rec >longest && ks-why --summary --top 1 --format jsonl in.rec >summary)
	assert_equal "$(jq -c '[.duration, (.causes | map(select(.kind == "task")) | length)]' longest)" "[19999001,19999]"
	assert_equal "$(jq '.duration == ([.causes[].duration] | add)' summary)" true
}

@test "memory is linear in tasks that are woken together" {
	require_plain_build
	create_round_robin 20000 1 1 >in.rec
	(ulimit -v 400000 && ks-why --top 1 --format jsonl in.rec >longest)
	assert_equal "$(jq -c '[.pid, (.causes | map(select(.kind == "task")) | length)]' longest)" "[20099,19999]"
}

@test "a summary with more than 4,000,000 causes is refused, with advice that works" {
	# Each task waits behind all earlier ones: 199,990,000 pairs.
	create_round_robin 20000 1 1 >in.rec
	assert_error 'limit of 4000000.*--by comm.*--top' ks-why --summary in.rec
	assert_equal "$(ks-why --summary --top 2 --format jsonl in.rec | jq .pid | xargs)" '20099 20098'
}

@test "a correction reaches the spooled part of a run, and a late timer has no limit of history" {
	# Task 5 takes 20,000 interrupts of 1 us, and is renamed only at its switch-out.
	{
		echo '0 0 7 hrtimer_start hrtimer=1 expires=1000'
		echo '1 0 7 sched_switch S 5 next_comm=before'
		seq 2 2 40000 | awk '{ print $1, 0, 5, "irq_handler_entry eth0"; print $1 + 1, 0, 5, "irq_handler_exit" }'
		echo '40002 0 5 hrtimer_expire_entry hrtimer=1 now=40002000'
		echo '40003 0 5 sched_wakeup 7'
		echo '40004 0 5 hrtimer_expire_exit hrtimer=1'
		echo '40005 0 5 sched_switch S 7 prev_comm=after'
	} | scenario >in.rec
	assert_equal "$(query_why '.timer.causes[] | "\(.comm) \(.duration)"' <in.rec)" "after 20001000|eth0 20000000"
	TMPDIR=$PWD/missing assert_error 'cannot make a temporary file' ks-why in.rec
}
