#!/usr/bin/env bats
# ks-sched's sleeps, timer lateness and steal time.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

# get_sleeps [KS_FILTER_OPTION]...: "event microseconds state-or-reason" of task 7's sleeps.
get_sleeps() {
	ks-sched --sleeps 2>notes | ks-filter --pid 7 "$@" |
		entries '*sleep' 'select(.fields.duration) | "\(.event) \(.fields.duration / 1000) \(.fields.state // .fields.reason)"'
}

# get_timers: "timer lateness slack total", in microseconds, of task 7's wake-up waits.
get_timers() {
	ks-sched 2>notes | ks-filter --pid 7 | entries wakeup_latency \
		'select(.fields.timer).fields | "\(.timer) \(.timer_lateness / 1000) \(.timer_slack / 1000) \(.total_latency / 1000)"'
}

create_two_sleeps() {
	scenario <<-EOF
		0   0 7 sched_switch D 5
		40  0 5 sched_waking 7
		41  0 5 sched_wakeup 7
		50  0 5 sched_switch R 7
		60  0 7 sched_switch S 5
		100 0 5 print
	EOF
}

@test "a sleep lasts from the switch-out until the waking, and the last one is open" {
	assert_equal "$(create_two_sleeps | get_sleeps)" "sleep 40 D|open_sleep 40 S"
	assert_equal "$(create_two_sleeps | ks-sched --sleeps | entries sleep '.fields | "\(.waker) \(.waker_context)"')" "5 task"
	assert_equal "$(create_two_sleeps | ks-sched --start wakeup | get_sleeps)" "sleep 41 D|open_sleep 40 S"
}

@test "a window that ends within a sleep makes it open, with its state" {
	assert_equal "$(create_two_sleeps | get_sleeps --to 30us)" "open_sleep 30 D"
}

@test "sleeps are added only on request, and only once" {
	run -1 grep -c sleep < <(create_two_sleeps | ks-sched | ks-dump)
	assert_equal "$(create_two_sleeps | ks-sched --sleeps | get_sleeps)" "sleep 40 D|open_sleep 40 S"
	ks-sched --sleeps "$TRACES/sched-basic.dat" | ks-dump | sort >direct
	ks-sched "$TRACES/sched-basic.dat" | ks-sched --sleeps | ks-dump | sort | cmp - direct
}

@test "sleeps are refused once a filter has removed scheduler events" {
	ks-sched "$TRACES/sched-basic.dat" -o in.rec
	ks-filter --cpu 0 in.rec -o some.rec
	run -2 ks-sched --sleeps some.rec -o out.rec
	[[ $output == *"dropped some sched_"* ]]
	ks-filter --event 'ks/*' in.rec -o none.rec
	run -2 ks-sched --sleeps none.rec -o out.rec
	[[ $output == *"no sched_switch events"* ]]
}

@test "a task that is first seen being woken has slept since the data began" {
	assert_equal "$(scenario <<-EOF | get_sleeps
		0  0 4 sched_switch S 5
		30 0 5 sched_waking 7 0
		35 0 5 sched_switch S 7
	EOF
	)" "open_sleep 30 unknown"
}

@test "a waking before the switch-out gives no sleep" {
	assert_equal "$(scenario <<-EOF | get_sleeps
		0  0 5 sched_switch S 7
		10 1 6 sched_waking 7
		12 0 7 sched_switch S 0
		14 1 6 sched_wakeup 7
		20 0 0 sched_switch R 7
	EOF
	)" ""
}

@test "after a contradiction, a wake-up just before the switch-out makes the sleep ambiguous" {
	local table='
		5000  0 5 sched_switch R 7
		5010  1 6 sched_waking 7 0
		5011  1 6 sched_wakeup 7 0
		5020  0 7 sched_switch S 5
		7000  1 6 sched_waking 7 0
		7001  1 6 sched_wakeup 7 0
		7010  0 5 sched_switch R 7'
	local start='
		0     1 8 sched_switch S 6
		1     0 7 sched_switch R 5'
	assert_equal "$(scenario <<<"$start$table" | get_sleeps)" "sleep 1980 S"
	# Task 8 runs twice after one wake-up.
	assert_equal "$(scenario <<<"$start
		2     1 6 sched_waking 8 1
		3     1 6 sched_wakeup 8 1
		10    1 6 sched_switch R 8
		20    1 8 sched_switch S 6
		30    1 6 sched_switch R 8
		40    1 8 sched_switch S 6$table" | get_sleeps)" "discarded_sleep 1980 ambiguous"
}

@test "a sleep across a gap, or without its wake-up, is discarded" {
	assert_equal "$(scenario <<-EOF | get_sleeps
		0  0 7 sched_switch S 5
		10 1 0 ks/lost_begin
		20 1 0 ks/lost
		30 0 5 sched_waking 7
		35 0 5 sched_switch R 7
		40 0 7 sched_switch S 5
		90 0 5 sched_switch R 7
	EOF
	)" "discarded_sleep 30 lost|discarded_sleep 50 no_wakeup"
}

@test "a timer's waking has its lateness and slack; other wakings have none" {
	assert_equal "$(scenario <<-EOF | get_timers
		0   0 7 hrtimer_start hrtimer=1 expires=5000100000 softexpires=5000050000
		1   0 7 sched_switch S 5
		400 0 5 hrtimer_expire_entry hrtimer=1 now=5000400000
		403 0 5 sched_waking 7
		404 0 5 hrtimer_expire_exit hrtimer=1
		410 0 5 sched_switch R 7
		420 0 7 sched_switch S 5
		430 0 5 sched_waking 7
		432 0 5 sched_switch R 7
	EOF
	)" "measured 303 50 310|none 0 0 2"
}

@test "a timer without a recorded start is initial once, and unknown afterwards" {
	assert_equal "$(scenario <<-EOF | get_timers
		0   0 7 hrtimer_start hrtimer=2 expires=900000 softexpires=900000
		1   0 7 sched_switch S 5
		100 0 5 hrtimer_expire_entry hrtimer=1 now=100000
		101 0 5 sched_waking 7
		102 0 5 hrtimer_expire_exit hrtimer=1
		105 0 5 sched_switch R 7
		110 0 7 sched_switch S 5
		200 0 5 hrtimer_expire_entry hrtimer=1 now=200000
		201 0 5 sched_waking 7
		202 0 5 hrtimer_expire_exit hrtimer=1
		207 0 5 sched_switch R 7
	EOF
	)" "initial 0 0 4|unknown 0 0 6"
}

@test "without any one of the three timer events, no wait claims a lateness" {
	local event
	for event in hrtimer_start hrtimer_expire_entry hrtimer_expire_exit; do
		assert_equal "$(ks-filter --invert --event "$event" "$TRACES/cyc.dat" | ks-sched |
			query_entries 'map(select(.timer) | [.timer, .timer_lateness]) | unique')" '[["unrecorded",0]]'
	done
}

@test "the largest total_latency is within 1% of cyclictest's own maximum" {
	local pid maximum
	while read -r pid maximum; do
		assert_equal "$(ks-sched "$TRACES/cyc.dat" | query_entries \
			"map(select(.pid == $pid).total_latency) | max / $maximum | . > 0.99 and . <= 1")" true
	done <<-EOF
		166 83688590
		167 95818060
	EOF
}

@test "a guest's run has the time in which the host preempted its vCPU" {
	# The host's switches: vCPU 1 leaves at 74.167686506, and returns at 74.227864080.
	assert_equal "$(kvm_pair kvm-2 | ks-sched | ks-filter --comm victim | entries run \
		'select(.fields.duration > 50e6).fields | "\(.steal) \(.steal_unknown)"')" "60177574 0"
	assert_equal "$(kvm_pair kvm-2 | ks-sched | ks-filter --stream 0 | query_entries 'map(.steal) | unique')" "[null]"
	assert_equal "$(ks-sched "$TRACES/kvm-2-guest.dat" | query_entries 'map(.steal) | unique')" "[null]"
}

@test "steal time is derived if only the host has been through ks-sched" {
	ks-merge <(ks-sched "$TRACES/kvm-2-host.dat") "$TRACES/kvm-2-guest.dat" | ks-sched | ks-dump | sort >staged
	kvm_pair kvm-2 | ks-sched | ks-dump | sort | cmp - staged
}

@test "steal time is unknown where the host's trace has no switches" {
	assert_equal "$(ks-merge <(ks-filter --invert --event sched_switch "$TRACES/kvm-2-host.dat") "$TRACES/kvm-2-guest.dat" |
		ks-sched | ks-filter --stream 1 | query_entries 'map(select(.steal).steal_unknown) | unique')" "[1]"
}
