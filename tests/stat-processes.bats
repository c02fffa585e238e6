#!/usr/bin/env bats
# ks-stat --by tgid. In the tables: microseconds, CPU, pid, event, values.
load setup
load scenario
load stat

# create_process PID: it and its thread PID + 1 wait for 10 and 20 us; task 5, older, for 40.
create_process() {
	scenario <<-EOF
		0   0 5 task_newtask pid=$1 comm=app clone_flags=0
		1   0 $1 task_newtask pid=$(($1 + 1)) comm=worker clone_flags=0x10000
		2   0 0 sched_waking $1 0 comm=app
		12  0 0 sched_switch R $1 next_comm=app
		13  0 $1 sched_waking $(($1 + 1)) 0 comm=worker
		33  0 $1 sched_switch S $(($1 + 1)) prev_comm=app next_comm=worker
		34  0 $(($1 + 1)) sched_waking 5 0 comm=old
		74  0 $(($1 + 1)) sched_switch S 5 prev_comm=worker next_comm=old
	EOF
}

@test "a process has the run time that Perfetto's trace processor gives its threads" {
	assert_equal "$(query_rows '[.tgid, .process, .sum]' --runs --by tgid --top 1 --where 'partial == 0' "$TRACES/pf-deflate.pftrace")" \
		'[456,"wl",1147687560]'
}

@test "threads share their process's row, and tasks of unknown processes another" {
	local expected=$'[null,null,40000]\n[7,"app",30000]'
	create_process 7 >a.rec
	assert_equal "$(query_rows '[.tgid, .process, .sum]' --waits --by tgid a.rec)" "$expected"
	assert_equal "$(ks-sched a.rec | query_rows '[.tgid, .process, .sum]' --waits --by tgid)" "$expected"
	assert_equal "$(query_rows '[.tgid, .sum]' --waits --by tgid --comm worker a.rec)" '[7,20000]'
	ks-stat --waits --by tgid a.rec | grep 'process is unknown share a row; record with'
	run -1 ks-stat --by tgid --fail-if 'max > 15us' a.rec
	[[ $output == *'failed: app (tgid 7), wakeup_latency: max > 15us'* ]]
}

@test "processes are compared with a baseline by name" {
	assert_equal "$(query_rows 'select(.process) | [.process, .status, .baseline.sum, .sum]' --waits --by tgid --baseline <(create_process 7) <(create_process 20))" \
		'["app","paired",30000,30000]'
}

@test "a recording without process ids is refused, with what to record" {
	assert_error 'after-b.dat: .*does not state the process.*record with' ks-stat --by tgid "$TRACES/after-b.dat"
}
