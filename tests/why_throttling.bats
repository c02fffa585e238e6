#!/usr/bin/env bats
# ks-why's cause "throttled". The recordings have injected delays; ctl is the delayed task.
load setup
load scenario
load why

# get_main_cause TRACE TIME: the start, end and largest cause of ctl's wait at TIME, and whether
# that cause has over 90% of it.
get_main_cause() {
	explain_trace "$1" --comm ctl --at "$2" --format jsonl |
		jq -r '"\(.start) \(.ts) \(.causes[0] | "\(.kind) \(.comm)") \(.causes[0].duration > 0.9 * .duration)"'
}

simulate_throttling() {
	"$PYTHON" "$ROOT/tests/support/simulated_throttling.py" "$@"
}

@test "real-time throttling is found on an idle CPU, and behind a lower-priority task" {
	local cause='throttled real-time budget (sched_rt_runtime_us) true'
	assert_equal "$(get_main_cause rt-c 38.97s)" "38968060545 38988043332 $cause"
	assert_equal "$(get_main_cause rtby-c 47.11s)" "47106344426 47126384065 $cause"
}

@test "cgroup throttling is found, and a sibling's run is not throttling" {
	assert_equal "$(get_main_cause cg-c 53.29s)" "53287294117 53300075369 throttled cgroup quota (cpu.max) true"
	assert_equal "$(get_main_cause cg-b 73.23s)" "73227977353 73256536230 throttled cgroup quota (cpu.max) true"
	assert_equal "$(get_main_cause cg-c 53.268s)" "53261374096 53268038911 task sibling true"
}

@test "deadline throttling is found, and the next task is not reported as preempting" {
	local cause='throttled deadline runtime (sched_runtime) true'
	assert_equal "$(get_main_cause dl-b 201.02s)" "201016762253 201044055508 $cause"
	assert_equal "$(get_main_cause dl-c 59.502s)" "59500955335 59507879973 $cause"
	explain_trace dl-b --comm ctl --at 201.02s >report
	grep '201.016762253  throttled while runnable' report
	run ! grep ksoftirqd report
}

@test "throttling ends when the budget timer expires" {
	# From the switch-out at 59.500955335 to dl_task_timer at 59.507855965.
	assert_equal "$(explain_trace dl-c --comm ctl --at 59.502s --format jsonl | jq '.causes[0].duration')" 6900630
}

@test "the fair server's task is the cause, with a remark on its priority" {
	assert_equal "$(get_main_cause fair-d 92.1s)" "92095667640 92148051840 task bystander true"
	explain_trace fair-d --comm ctl --at 92.1s | grep -F 'bystander (pid 257, nice 0), whose priority is lower'
}

@test "throttling is found without interrupt and timer events, where a switch shows it" {
	local row
	for row in cg-c:53.29s rt-c:38.97s rtby-c:47.11s dl-c:59.502s; do
		assert_equal "$(ks-read "$TRACES/${row%:*}.dat" | ks-filter --event 'sched/*' |
			query_why '.causes[0].kind' --comm ctl --at "${row#*:}")" throttled
	done
}

@test "recordings without throttling have none, even where the whole machine stalls" {
	local trace
	for trace in cyc fair-d why-blocked sched-basic sched-switch-only sched-switch-waking hotplug-6.12rt lost-events kvm-host kvm-guest; do
		explain_trace "$trace" --summary --format csv >summary
		grep -q ,task, summary
		run ! grep ,throttled, summary
		done
}

@test "without migration events, a task that migrated away and back is not throttled" {
	local row
	for row in cyc:sched_switch,sched_waking sched-basic:sched_switch,sched_wakeup some-cpus-empty:sched_switch; do
		ks-read "$TRACES/${row%:*}.dat" | ks-filter --event "${row#*:}" | ks-why --summary --format csv >summary
		grep -q ,idle, summary
		run ! grep ,throttled, summary
	done
}

@test "a lower priority is evidence only on kernels without a fair server" {
	scenario >in.rec <<-EOF
		0    0 0 sched_switch R 7 next_prio=19
		10   0 7 sched_switch R 5 prev_prio=19 next_prio=120
		5010 0 5 sched_switch R 7 prev_prio=120 next_prio=19
	EOF
	assert_equal "$(set_uname 'Linux box 6.1.0 x86_64' <in.rec | get_causes)" "throttled real-time budget (sched_rt_runtime_us) 5000"
	assert_equal "$(set_uname 'Linux box 6.12.0 x86_64' <in.rec | get_causes)" "task 5 5000"
	assert_equal "$(get_causes <in.rec)" "task 5 5000"
}

@test "the stop class is no lower priority than a deadline task" {
	assert_equal "$(scenario <<-EOF | set_uname 'Linux box 6.1.0 x86_64' | get_causes
		0    0 0 sched_switch R 7 next_prio=-1
		10   0 7 sched_switch R 5 prev_prio=-1 next_prio=0 next_comm=migration/0
		5010 0 5 sched_switch S 7 prev_prio=0 prev_comm=migration/0 next_prio=-1
	EOF
	)" "task 5 5000"
}

@test "a switch to idle that clock skew can explain is no evidence" {
	assert_equal "$(scenario <<-EOF | get_causes
		0   0 0 sched_switch R 5
		0   1 0 sched_switch R 6
		10  1 6 sched_wakeup 7 0
		200 0 5 sched_switch S 0
		320 0 0 sched_switch R 7
	EOF
	)" "task 5 190|idle 0 120"
}

@test "a stall between a migration or sched_wakeup_new and its effect is no evidence" {
	assert_equal "$(scenario <<-EOF | get_causes
		0    0 0 sched_switch R 5
		5    1 7 sched_switch R 6
		10   1 6 sched_migrate_task 7 1 0
		200  0 5 sched_switch S 0
		9000 0 0 sched_switch R 7
	EOF
	)" "idle 0 8800|task 5 190|task 6 5"
	# The flags say hard interrupt, and need_resched only from 9000 us on.
	ks-pack >in.rec <<-EOF
		{"ts":0,"cpu":0,"pid":5,"event":"sched_switch","fields":{"prev_state":1,"next_pid":0}}
		{"ts":10000,"cpu":1,"pid":6,"event":"sched_wakeup_new","fields":{"pid":7,"target_cpu":0}}
		{"ts":4000000,"cpu":0,"pid":0,"event":"hrtimer_expire_entry","common_flags":9}
		{"ts":9000000,"cpu":0,"pid":0,"event":"hrtimer_expire_entry","common_flags":13}
		{"ts":9010000,"cpu":0,"pid":0,"event":"sched_switch","fields":{"prev_state":0,"next_pid":7}}
	EOF
	assert_equal "$(get_causes <in.rec)" "idle 0 9000"
}

@test "a guest sees the throttling of its vCPU's thread" {
	assert_equal "$(scenario <<-EOF | get_causes --vcpu 0=20
		0    0:0:0 0  sched_switch R 20
		1    0:0:0 20 kvm_entry
		10   1:1:0 6  sched_wakeup 7
		20   0:0:0 20 kvm_exit intr
		25   0:0:0 20 sched_switch R 0
		5025 0:0:0 0  sched_switch R 20
		5028 0:0:0 20 kvm_entry
		5040 1:1:0 6  sched_switch S 7
		5050 0:0:0 20 kvm_exit hlt
	EOF
	)" "hypervisor host throttled cgroup quota (cpu.max) 5000|task 6 22|hypervisor intr 8"
}

@test "simulated throttling is found, and never exceeds the simulation's" {
	simulate_throttling 1 3
	simulate_throttling 1 2 no_timers
	simulate_throttling 1 2 stalls
	simulate_throttling 1 2 fair_server
}

@test "simulated stalls and a fair server are not reported as throttling" {
	simulate_throttling 1 2 unlimited stalls
	simulate_throttling 3 4 unlimited stalls fair_server
	simulate_throttling 5 6 unlimited stalls no_timers
}
