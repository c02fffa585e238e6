#!/usr/bin/env bats
# ks-why on interrupts, co-kernels and timers.
load setup
load scenario
load why

# Task 7's timer is due at 100, on a clock that is 5 s ahead of the trace's.
create_late_timer_stream() {
	scenario <<-EOF
		0   0 7 hrtimer_start hrtimer=1 expires=5000100000
		1   0 7 sched_switch S 5
		50  0 5 sched_wakeup 8
		90  0 5 sched_switch S 8
		150 0 8 irq_handler_entry eth0
		390 0 8 irq_handler_exit
		400 0 8 hrtimer_expire_entry hrtimer=2 now=5000400000
		420 0 8 hrtimer_expire_exit hrtimer=2
		430 0 8 hrtimer_expire_entry hrtimer=1 now=5000400000
		431 0 8 sched_wakeup 7
		432 0 8 hrtimer_expire_exit hrtimer=1
		435 0 8 sched_switch S 7
	EOF
}

@test "nested interrupts count once, and the idle CPU's time is its own" {
	assert_equal "$(scenario <<-EOF | get_causes
		10 0 0 sched_wakeup 7
		13 0 0 softirq_entry 3
		20 0 0 irq_handler_entry eth0
		40 0 0 irq_handler_exit
		45 0 0 softirq_exit 3
		46 0 0 sched_switch R 7
	EOF
	)" "irq eth0 20|softirq vector 3 12|idle 0 4"
}

@test "interrupts whose exits were not recorded take no time" {
	assert_equal "$(scenario <<-EOF | get_causes
		10 0 5 sched_wakeup 7
		20 0 5 irq_handler_entry eth0
		40 0 5 irq_handler_entry eth0
		90 0 5 sched_switch S 7
	EOF
	)" "task 5 80"
	read_blocked_trace | ks-filter --invert --event softirq_exit | ks-why | grep 'count for the task they hit'
}

@test "a softirq resumes with the task that was preempted in it" {
	assert_equal "$(scenario <<-EOF | get_causes
		1  0 5 softirq_entry 3
		2  0 5 softirq_exit 3
		10 0 5 sched_wakeup 7
		11 0 5 softirq_entry 3
		20 0 5 sched_switch R+ 6
		50 0 6 sched_switch S 5
		55 0 5 softirq_exit 3
		57 0 5 sched_switch S 7
	EOF
	)" "task 6 30|softirq vector 3 14|task 5 3"
}

@test "a late timer is split into what occupied its CPU" {
	assert_equal "$(create_late_timer_stream | query_why ".duration, .timer.late, (.timer.causes | $SHARES)" --pid 7)" \
		"4000|330000|irq eth0 240|task 8 90"
}

@test "a late timer outranks a longer wait only with --sort total, and gets a note otherwise" {
	assert_equal "$(create_late_timer_stream | query_why .pid --top 1)" 8
	assert_equal "$(create_late_timer_stream | query_why .pid --top 1 --sort total)" 7
	create_late_timer_stream | ks-why --top 1 | grep 'pid 7) fired 330.000 us late; --sort total'
}

@test "a timer that was set for the past is late only from then" {
	assert_equal "$(scenario <<-EOF | query_why .timer.late
		100 0 7 hrtimer_start hrtimer=1 expires=0
		101 0 7 sched_switch S 0
		110 0 0 hrtimer_expire_entry hrtimer=1 now=5000000000
		111 0 0 sched_wakeup 7
		112 0 0 hrtimer_expire_exit hrtimer=1
		115 0 0 sched_switch R 7
	EOF
	)" 10000
}

@test "powerpc's timer interrupt and an NMI get their time" {
	assert_equal "$(ks-read "$TRACES/other-interrupts.dat" | query_why ".causes | $SHARES" --pid 20)" \
		"irq timer_interrupt 400|task 10 300|irq NMI 300"
}

@test "a handler that demultiplexes another keeps its own time" {
	assert_equal "$(ks-read "$TRACES/nested-irq.dat" | get_causes)" "task 8 200|irq nvme0q1 200|irq vmd0 100"
}

@test "a co-kernel's thread gets the time that it takes from Linux" {
	assert_equal "$(ks-read "$TRACES/co-kernel.dat" | get_causes)" "task 9 700|task 8 300"
	explain_trace co-kernel | grep -F 'rt-loop (pid 9)'
	assert_equal "$(scenario <<-EOF | get_causes
		10 0 5 sched_wakeup 7
		20 0 5 evl_switch_context prev_name=ROOT/0 next_name=loop next_pid=9
		30 0 9 irq_handler_entry timer
		35 0 9 irq_handler_exit
		80 0 9 evl_switch_context prev_name=loop next_name=ROOT/0 next_pid=0
		90 0 5 sched_switch S 7
	EOF
	)" "task 9 55|task 5 20|irq timer 5"
}

@test "disabled bottom halves are not a softirq on kernels that flag them as one" {
	ks-read "$TRACES/bh-disabled-4.4.dat" >in.rec
	assert_equal "$(query_why '.waker | tojson' <in.rec)" '{"pid":8,"comm":"writer","cpu":0}'
	ks-filter --event 'sched/*' in.rec >sched.rec
	ks-why sched.rec | grep -F 'woken by writer (pid 8) or a softirq'
	set_uname 'Linux box 4.4.78 x86_64' <sched.rec | ks-why | grep -F 'woken by a softirq'
}

@test "a timer on another clock base is late by the timers before it in the interrupt" {
	assert_equal "$(ks-read "$TRACES/timer-clock-bases.dat" | query_why .timer.late --pid 7)" 501000
}

@test "a timer's slack is shown, also where the timer was not late" {
	explain_trace timer-slack-6.12rt --pid 211 --at 22.58s | grep -F '20.000 ms of slack'
	assert_equal "$(scenario <<-EOF | query_why '.timer | "\(.late) \(.slack)"'
		0   0 7 hrtimer_start hrtimer=1 expires=500000 softexpires=100000
		1   0 7 sched_switch S 0
		300 0 0 hrtimer_expire_entry hrtimer=1 now=300000
		301 0 0 sched_wakeup 7
		302 0 0 hrtimer_expire_exit hrtimer=1
		305 0 0 sched_switch R 7
	EOF
	)" "0 400000"
}
