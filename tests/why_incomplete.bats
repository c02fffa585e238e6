#!/usr/bin/env bats
# ks-why on recordings that are filtered, wrapped or windowed, and on complete ones that seem so.
load setup
load scenario
load why

@test "a pending signal, an exec from a thread and hotplug are no missing events" {
	local trace
	for trace in signal-pending-6.1 thread-exec-6.12rt hotplug-6.12rt; do
		explain_trace "$trace" --top 0 >report 2>notes
		grep -q ' task ' report
		run ! grep -E 'events are missing|filter hides|larger buffers' report
	done
	# CPU 1 comes back online in its idle task, which wakes the stopper thread.
	assert_equal "$(ks-read "$TRACES/hotplug-6.12rt.dat" | query_why ".causes | $SHARES" --pid 32 --at 46.8455s)" "idle 0 71.244"
}

@test "the time that a CPU was offline is not its stopper thread's" {
	assert_equal "$(scenario <<-EOF | get_causes
		0  1 0 sched_switch R 32 next_comm=migration/1 next_prio=0
		10 0 5 sched_wakeup 7 1
		90 1 0 sched_switch R 7
	EOF
	)" "unknown the CPU was offline, or coming online 80"
}

@test "under a pid filter the wait is kept, and what ran in it is unknown" {
	explain_trace filtered-follow --top 1 >report
	grep -Fx '1. ctl (pid 322, RT priority 80) waited 44.696 ms' report
	grep -F '91.791893940  ran on CPU 1, following hogB (pid 330)' report
	grep -E "100.0% +44.696 ms +unknown +the recording's filter hides" report
	grep -F 'record without -F, -P' report
	run ! grep 'larger buffers' report
}

@test "under a filter idle time and tasks that the filter does not select are unknown" {
	local trace
	for trace in filtered-pid filtered-next-comm; do
		explain_trace "$trace" --top 0 --format jsonl 2>notes |
			jq -r '.causes[], .timer.causes[]? | select(.kind == "task" or .kind == "idle").pid' >>blamed
	done
	assert_equal "$(sort -u blamed | grep -vx 166)" ""
}

@test "under a pid filter, only a run of a selected task is known to be uninterrupted" {
	# Tasks 7 and 8 are selected. Others may have run between 5's two switches.
	assert_equal "$(scenario <<-EOF | get_causes
		0   0 7 sched_switch S 4
		10  0 5 sched_switch R 7
		20  0 7 sched_switch R 5
		60  0 5 sched_switch R 8
		90  0 8 sched_switch S 7
	EOF
	)" "unknown the recording's filter hides what ran 40|task 8 30"
}

@test "a CPU's time before its wrapped data start is neither idle nor a task's" {
	# CPU 0's data start at 18.998882010.
	explain_trace flight --top 0 --format jsonl 2>notes >explained
	[ "$(wc -l <explained)" -gt 100 ]
	assert_equal "$(jq -c 'select(.cpu == 0 and .start < 18998882010 and any(.causes[]; .kind != "unknown"))' explained)" ""
	# Task 7 is queued on CPU 0 while that CPU has no data.
	scenario >in.rec <<-EOF
		0   0 0 ks/lost_begin
		0   1 0 sched_switch R 6
		10  1 6 sched_wakeup 7 0
		100 0 0 ks/lost
		100 0 0 sched_switch R 7
	EOF
	ks-why --pid 7 in.rec >report
	grep -F 'Left out: 1 discarded wait' report
	run ! grep idle report
}

@test "a wait that began before the window is explained from there, without a waker" {
	ks-read --from 15.441s --to 15.6s "$TRACES/why-blocked.dat" | ks-sched >in.rec
	assert_equal "$(query_why '"\(.event) \(.initial) \(.start) \(.ts) \(.waker) \(.causes[0].comm)"' --top 1 <in.rec)" \
		"open_wait true 15441000000 15479660330 null hog"
	ks-why --top 1 in.rec >report
	grep -Fx '1. victim (pid 194, RT priority 80) waited at least 38.660 ms' report
	grep -F '15.441000000  the trace begins, with the task already waiting' report
	grep -F '15.479660330  ran on CPU 1' report
}

@test "a wait that began before the data follows its migrations, and is unknown without them" {
	cat >table <<-EOF
		0   0 5 sched_wakeup_new 9 0
		0   1 6 sched_waking 8 1
		40  1 6 sched_migrate_task 7 0 1
		100 1 6 sched_switch S 7
		200 0 5 sched_switch S 9
	EOF
	assert_equal "$(scenario <table | get_causes)" "task 6 60|task 5 40"
	assert_equal "$(grep -v migrate table | scenario | get_causes)" "unknown the trace does not show on which CPU it waited 100"
}
