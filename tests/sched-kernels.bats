#!/usr/bin/env bats
# ks-sched on what particular kernels and scheduling classes record.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

# as_kernel RELEASE FLAG LETTERS: gives the sched_switch of a stream that kernel's print format.
as_kernel() {
	"$PYTHON" "$ROOT/tests/support/records.py" messages |
		jq -c --arg release "$1" --arg print "print fmt: \"%s%s\", __print_flags(REC->prev_state, \"|\", $3)${2:+, REC->prev_state & $2 ? \"+\" : \"\"}" '
			if type == "object" and .type == "ksstream" then
				.machines[0].uname = "Linux host \($release) x86_64" |
				(.formats[] | select(.name == "sched_switch").text) |= split("print fmt")[0] + $print
			else . end' | "$PYTHON" "$ROOT/tests/support/records.py" pack
}

# out_with STATE RELEASE FLAG LETTERS [IDLE_STATE]: how 7 left the CPU, and its wait until 30 us later.
out_with() {
	scenario <<-EOF | as_kernel "$2" "$3" "$4" >kernel.rec
		0 0 0 sched_switch R 7
	EOF
	"$PYTHON" "$ROOT/tests/support/scenario.py" <<-EOF | ks-pack --like kernel.rec | ks-sched 2>/dev/null |
		0  0 0 sched_switch ${5:-0} 7
		10 0 7 sched_switch $1 8
		40 0 8 sched_switch 2 7
	EOF
		entries '*' 'select(.pid == 7 and .fields.partial != 1 and .fields.reason != "no_wakeup") | .fields.state // .event'
}

@test "idle sleep is no preemption" {
	assert_equal "$(out_with 0x80 6.1.0 0x100 '{ 0x80, "I" }')" I
	assert_equal "$(out_with 0x402 4.9.0 4096 '{ 1024, "N" }')" I
}

@test "each kernel's flag is a preemption under its own format" {
	local flag
	for flag in 3.4.0:0x200 3.10.0:0x400 4.4.0:0x800 4.9.0:0x1000 6.1.0:0x100; do
		assert_equal "$(out_with "${flag#*:}" "${flag%:*}" "(($((${flag#*:} / 2)) - 1 | 1) + 1) << 1" '{ 1, "S" }')" \
			"R+|preempt_latency"
	done
	assert_equal "$(out_with 0x801 4.4.0 2048 '{ 1, "S" }')" "R+|preempt_latency"
	assert_equal "$(out_with 0x200 2.6.38 '' '{ 1, "S" }')" P
}

@test "early 4.14 records an index" {
	assert_equal "$(out_with 8 4.14.12 0x1000 '{ 0x80, "I" }')" I
	assert_equal "$(out_with 5 4.14.12 0x1000 '{ 0x80, "I" }')" X
	assert_equal "$(out_with 0x1000 4.14.12 0x1000 '{ 0x80, "I" }')" "R+|preempt_latency"
}

@test "shifted states are told from a distribution's fixed kernel of the same version" {
	assert_equal "$(out_with 1 4.18.0 0x100 '{ 0x80, "I" }' 1)" "R|preempt_latency"
	assert_equal "$(out_with 2 4.14.70 0x100 '{ 0x80, "I" }' 1)" S
	assert_equal "$(out_with 0x100 4.15.0 0x100 '{ 0x80, "I" }' 1)" "R+|I|discarded"
	assert_equal "$(out_with 1 4.18.0-513.el8 0x100 '{ 0x80, "I" }' 0)" S
}

@test "a thread that takes its leader's pid in exec keeps its run" {
	assert_equal "$(scenario <<-EOF | ks-sched 2>notes | entries run '"\(.pid) \(.fields.duration)"'
		10 0 0 sched_switch R 8
		20 0 7 sched_process_exec pid=7 old_pid=8
		30 0 7 sched_switch S 0
	EOF
	)" "7 20000"
	run ! grep unexpected notes
}

@test "a first state of 1 on a 4.18 kernel is read by what follows it" {
	analyse_trace first-sleep-4.18
	assert_equal "$(query_entries 'map(select(.pid == 7) | [.event, .duration])' <out.rec)" '[["wakeup_latency",10000]]'
	scenario <<<"0 0 0 sched_switch R 7" | as_kernel 4.18.0-553.el8 0x100 '{ 0x80, "I" }' >kernel.rec
	assert_equal "$("$PYTHON" "$ROOT/tests/support/scenario.py" <<-EOF | ks-pack --like kernel.rec | ks-sched |
		0   0 7 sched_switch 1 8
		900 0 8 sched_waking 7 0
		910 0 8 sched_switch 1 7
	EOF
		query_entries 'map(select(.pid == 7) | [.event, .duration])')" '[["wakeup_latency",10000]]'
}

@test "a sleeper that is traced as R while it is being woken has a wake-up wait" {
	analyse_trace waking-as-running-5.15
	assert_equal "$(query_entries 'map(select(.pid == 7) | [.event, .waker, .duration])' <out.rec)" '[["wakeup_latency",8,49000]]'
}

@test "a deadline task that yields does not wait, and one that overruns does" {
	analyse_trace deadline-yield-6.1
	assert_equal "$(query_entries 'map(select(.pid == 129 and .prio == -1))' <out.rec)" '[]'
	assert_equal "$(cat notes)" ""
	analyse_trace dl-b
	assert_equal "$(query_entries 'map(select(.start_ts == 201016762253) | [.event, .ts])' <out.rec)" \
		'[["preempt_latency",201044055508]]'
}

@test "an overrun is recognised from scheduler events alone if they include sched_stat_runtime" {
	ks-filter --event 'sched/*' "$TRACES/dl-b.dat" | ks-sched -o out.rec
	assert_equal "$(query_entries 'map(select(.start_ts == 201016762253) | [.event, .ts])' <out.rec)" \
		'[["preempt_latency",201044055508]]'
	# The flags of the tick's sched_stat_runtime, then those of sched_yield()'s.
	assert_equal "$(ks-pack <<-'EOF' | ks-sched 2>notes | query_entries 'map(.reason // .event)'
		{"ts":10,"pid":0,"event":"sched_switch","fields":{"prev_pid":0,"prev_prio":120,"prev_state":0,"next_pid":7,"next_prio":-1}}
		{"ts":20,"pid":7,"event":"sched_stat_runtime","fields":{"pid":7},"common_flags":9}
		{"ts":30,"pid":7,"event":"sched_switch","fields":{"prev_pid":7,"prev_prio":-1,"prev_state":0,"next_pid":0,"next_prio":120}}
		{"ts":40,"pid":0,"event":"sched_switch","fields":{"prev_pid":0,"prev_prio":120,"prev_state":0,"next_pid":7,"next_prio":-1}}
		{"ts":50,"pid":7,"event":"sched_stat_runtime","fields":{"pid":7},"common_flags":9}
		{"ts":60,"pid":7,"event":"sched_stat_runtime","fields":{"pid":7},"common_flags":1}
		{"ts":70,"pid":7,"event":"sched_switch","fields":{"prev_pid":7,"prev_prio":-1,"prev_state":0,"next_pid":0,"next_prio":120}}
		{"ts":80,"pid":0,"event":"sched_switch","fields":{"prev_pid":0,"prev_prio":120,"prev_state":0,"next_pid":7,"next_prio":-1}}
	EOF
	)" '["preempt_latency","ambiguous"]'
}

@test "without timer interrupts in the trace, a yield and an overrun are both ambiguous" {
	assert_equal "$(scenario <<-EOF | ks-sched 2>notes | query_entries 'map([.reason, .duration])'
		0   0 0 sched_switch R 7 prev_prio=120 next_prio=-1
		10  0 7 sched_switch R 0 prev_prio=-1 next_prio=120
		110 0 0 sched_switch R 7 prev_prio=120 next_prio=-1
	EOF
	)" '[["ambiguous",100000]]'
}

@test "a task that a pending signal keeps runnable in state S waits from its switch-out" {
	analyse_trace signal-pending-6.1
	assert_equal "$(cat notes)" ""
	# 0.1.0 found 101 preemptions of pid 130; trace-cmd report shows 6 more.
	assert_equal "$(query_entries 'map(select(.pid == 130 and .event == "preempt_latency")) |
		[length, any(.start_ts == 10229432970)]' <out.rec)" '[107,true]'
}

@test "without a signal, a sleep that no wake-up ends is no preemption" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 0 sched_wakeup 7 0
		1  0 0 sched_switch R 7
		10 0 7 sched_wakeup 8 0
		11 0 7 sched_switch S 8
		50 0 8 sched_switch X 7
	EOF
	)" "wakeup_latency 7 1|wakeup_latency 8 1|discarded 7 39"
}

@test "a thread that is switched out between taking its leader's pid and exec is no sign of loss" {
	analyse_trace thread-exec-6.12rt
	assert_equal "$(cat notes)" ""
	assert_equal "$(query_entries '[any(.event == "discarded"),
		map(select(.start_ts == 9789692820) | .event, .pid, .ts)]' <out.rec)" \
		'[false,["preempt_latency",182,9792491076]]'
}

@test "a leader may end under the pid of the thread that execs" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 0 sched_wakeup 7 0
		0  1 0 sched_wakeup 8 1
		1  0 0 sched_switch R 7
		2  1 0 sched_switch R 8
		10 0 7 sched_process_exit pid=7
		20 0 8 sched_switch Z 0
		30 1 7 sched_switch R+ 0
		35 1 0 sched_switch R 7
	EOF
	)" "wakeup_latency 7 1|wakeup_latency 8 2|preempt_latency 7 5"
	assert_equal "$(cat notes)" ""
}

@test "a signal or a leader's exit before the window is no sign of loss" {
	analyse_trace signal-pending-6.1 --from 11082079708 --to 11138553543
	assert_equal "$(cat notes)" ""
	analyse_trace thread-exec-6.12rt --from 10103010920 --to 10130360792
	assert_equal "$(cat notes)" ""
}

@test "a CPU that goes offline is no sign of loss, and the tasks that it woke have no initial wait" {
	analyse_trace hotplug-6.12rt
	assert_equal "$(cat notes)" ""
	assert_equal "$(query_entries 'map(select(.event == "open_wait" and .duration > 20000000))' <out.rec)" '[]'
	# The stopper's waking at 46.845443841 is the CPU's first event after its return.
	assert_equal "$(query_entries 'map(select(.ts == 46845515085) | .event, .duration)' <out.rec)" '["wakeup_latency",71244]'
}

@test "a wait has the priority that lasted longest in it" {
	analyse_trace priority-boost
	assert_equal "$(query_entries 'map(select(.pid == 7) | .duration, .prio)' <out.rec)" '[50000000,120]'
	assert_equal "$(scenario <<-EOF | ks-sched 2>notes | query_entries 'map(select(.pid == 7).prio)'
		0   0 7 sched_switch R+ 8 prev_prio=120 next_prio=9
		10  0 8 sched_pi_setprio pid=7 newprio=9
		500 0 8 sched_switch D 7 prev_prio=9 next_prio=9
	EOF
	)" '[9]'
}

@test "a task_rename without a pid does not rename its caller" {
	analyse_trace rename-without-pid --to 1000025000
	assert_equal "$(entries run 'select(.pid == 7).fields.comm' <out.rec)" main
}
