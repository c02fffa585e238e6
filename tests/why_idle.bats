#!/usr/bin/env bats
# ks-why on idle CPUs: the state that one was slow to leave, and others that were free.
load setup
load scenario
load why

EXIT_STATE=4294967295

list_idle_states() {
	ks-why --pid 7 --top 1 --format jsonl "$@" 2>/dev/null |
		jq -r '.causes | map("\(.kind) \(.idle_state) \(.duration / 1000)") | join("|")'
}

@test "idle time is split at the exit from the idle state" {
	scenario >in.rec <<-EOF
		0   0 7 sched_switch S 0
		1   0 0 cpu_idle state=0 cpu_id=0
		2   0 0 cpu_idle state=$EXIT_STATE cpu_id=0
		3   0 0 cpu_idle state=2 cpu_id=0
		4   1 0 sched_switch R 5
		100 1 5 sched_waking 7 0
		190 0 0 cpu_idle state=$EXIT_STATE cpu_id=0
		200 0 0 sched_switch R 7
	EOF
	assert_equal "$(list_idle_states in.rec)" 'idle 2 90|idle null 10'
	assert_equal "$(list_idle_states --summary in.rec)" 'idle 2 90|idle null 10'
	assert_equal "$(list_idle_states --range 100us,200us in.rec)" 'idle 2 90|idle null 10'
	ks-why --pid 7 in.rec | grep '90.000 us  idle  *the CPU was slow to leave idle state 2$'
	ks-why --pid 7 --range all in.rec | grep '90.000 us .* waited for CPU 0, which was slow to leave idle state 2$'
	ks-why --pid 7 --format csv in.rec | grep ',idle,0,<idle> state 2,,90000,'
}

@test "an idle state without an exit ends when a task runs" {
	scenario >in.rec <<-EOF
		0   0 7 sched_switch S 0
		1   0 0 cpu_idle state=0 cpu_id=0
		10  0 0 sched_switch R 6
		20  0 6 sched_switch S 0
		100 1 5 sched_waking 7 0
		200 0 0 sched_switch R 7
	EOF
	assert_equal "$(list_idle_states in.rec)" 'idle null 100'
}

# By trace-cmd report, CPU 0 spends 10850 ns of this wait in an interrupt and 35056 ns in ksoftirqd.
@test "a recorded wait names the CPU that was idle meanwhile" {
	assert_equal "$(query_why '[.duration, .other_cpu_idle] | join(" ")' --comm ctl --top 1 "$TRACES/after-b.dat")" "3579380 $((3579380 - 10850 - 35056))"
	ks-why --comm ctl --top 1 "$TRACES/after-b.dat" | grep '^   CPU 0 was idle for 98.7% of this wait.$'
}

@test "the text names the CPU that was idle longest, and the time in which any was" {
	scenario >in.rec <<-EOF
		0   0 0 sched_switch R 6
		0   1 4 sched_switch S 0
		0   2 0 sched_switch R 5
		100 0 6 sched_waking 7 0
		120 1 0 sched_switch R 4
		140 2 5 sched_switch S 0
		200 0 6 sched_switch S 7
	EOF
	ks-why --pid 7 in.rec | grep '^   CPU 2 was idle for 60.0% of this wait; some CPU was for 80.0%.$'
}
