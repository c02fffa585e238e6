#!/usr/bin/env bats
# ks-why on spans, sleeps, runs and ranges. The expected figures for recordings come from
# trace-cmd report, in which a task's time includes the interrupts that hit it.
load setup
load scenario
load why

# Each cause as "KIND PID-OR-NAME MICROSECONDS", followed by "<PID" for each waker.
CHAINS='.causes | map("\(.kind) \(.pid // .comm) \(.duration / 1000)" +
	(.waker_chain | map(" <\(.pid)") | join(""))) | join("|")'
FIRST_CAUSE='.causes[0] | "\(.kind) \(.comm) [\(.waker_chain | map(.comm) | join(" "))]"'

# explain_cycle TRACE [OPTION]...: the slowest cycle of a recording of tests/traces.
explain_cycle() {
	ks-span --begin 'print=cycle * begin' --end 'print=cycle * end' "$TRACES/$1.dat" 2>/dev/null |
		ks-why --top 1 "${@:2}"
}

# query_cycle TRACE JQ [OPTION]...
query_cycle() {
	explain_cycle "$1" --format jsonl "${@:3}" | jq -r "$2" | paste -sd '|'
}

# get_chains [OPTION]...: the causes of task 7, from a scenario table on standard input.
get_chains() {
	scenario | query_why "$CHAINS" --pid 7 --top 1 "$@" 2>/dev/null
}

# Task 7 sleeps from 10 to 100, until task 5 wakes it. Task 5 waits behind task 6 until 70.
print_inversion_table() {
	cat <<-EOF
		0   0 0 sched_switch R 5 next_prio=89
		1   0 5 sched_waking 6 0 prio=$1
		2   0 5 sched_switch R 6 prev_prio=89 next_prio=$1
		3   0 6 sched_waking 7 0 prio=$2
		4   0 6 sched_switch R 7 prev_prio=$1 next_prio=$2
		10  0 7 sched_switch S 6 prev_prio=$2 next_prio=$1
		70  0 6 sched_switch S 5 prev_prio=$1 next_prio=89
		100 0 5 sched_waking 7 0 prio=$2
		105 0 5 sched_switch R 7 prev_prio=89 next_prio=$2
		130 0 7 sched_switch S 5 prev_prio=$2 next_prio=89
	EOF
}

@test "each slow cycle gets its injected delay as the first cause" {
	local found="\"\\(.event) \\(.label) \\(.duration)\", ($FIRST_CAUSE), .priority_inversion.preemptor.comm"
	assert_equal "$(query_cycle inv-c "$found")" "span cycle 121 21282616|task medium [low]|medium"
	assert_equal "$(query_cycle inv-b "$found")" "span cycle 58 37324484|task medium [low]|medium"
	assert_equal "$(query_cycle pi-c "$found")" "span cycle 121 5220037|running low [low]|null"
	assert_equal "$(query_cycle chain-c "$found")" "span cycle 120 20657124|running stageC [stageA stageB stageC]|null"
	assert_equal "$(query_cycle chain-a "$found" --at 24.84)" "span cycle 100 21160990|running stageC [stageA stageB stageC]|null"
	assert_equal "$(query_cycle fault-c "$found, .page_faults")" "span cycle 120 6681155|running ctl []|null|400"
	assert_equal "$(query_cycle bio-a "$found")" "span cycle 100 24419110|sleep block request 254,16 read [irq/29-virtio1-]|null"
	assert_equal "$(query_cycle dl-c "$found, .waiting, .running")" \
		"span cycle 24 12063275|throttled deadline runtime (sched_runtime) []|null|6924638|5138637"
}

@test "a waker's time equals that in the recording, with its interrupts" {
	# shellcheck disable=SC2016 # it is a variable of jq
	local sum='[.causes[] | select(.waker_chain[-1].comm == $name) | .duration] | add'
	assert_equal "$(query_cycle inv-c "\"low\" as \$name | $sum")" $((19125634 + 2078374))
	assert_equal "$(query_cycle inv-b "\"low\" as \$name | $sum")" $((34599833 + 2253298))
	assert_equal "$(query_cycle pi-c "(\"low\" as \$name | $sum), any(.causes[]; .comm == \"medium\")")" "5128057|false"
	assert_equal "$(query_cycle chain-c "\"stageC\" as \$name | $sum")" 20209644
}

# writer drains ctl's pipe, and needs a file lock. rotate takes that lock, is preempted by encoder
# for 14 ms, and then sleeps for 6 ms.
@test "a full pipe leads to a file lock's holder, which is preempted and then sleeps" {
	assert_equal "$(query_cycle chain-flock "($FIRST_CAUSE), (.causes |= .[1:] | $FIRST_CAUSE), .sleep.syscall,
		(.causes[1].duration / 1e6 | round), (.priority_inversion | .blocked.comm, .waker.comm)")" \
		"task encoder [writer rotate]|sleep timer hrtimer_wakeup [writer rotate]|write|6|ctl|rotate"
}

# ctl forks hook, which computes for 3 ms and forks probe, which sleeps for 12 ms and computes for 5 ms.
@test "wait4 leads to a child and a grandchild" {
	assert_equal "$(query_cycle chain-spawn '.sleep.syscall, (.causes[:3][] |
		"\(.comm) \(.duration / 1e6 + 0.1 | floor) \(.waker_chain | length)")')" \
		"wait4|timer hrtimer_wakeup 12 2|probe 5 2|hook 3 1"
}

@test "the text report names the sleep, the inversion and the tasks to plot" {
	explain_cycle inv-c >report
	grep -Fx '1. "cycle 121" took ctl (pid 138, RT priority 80) 21.283 ms' report
	grep -F 'It slept 21.204 ms in futex, until low (pid 139, RT priority 10) woke it.' report
	grep -F 'low waited for CPU 0 behind medium (pid 140, RT priority 50)' report
	grep -F 'Priority inversion: medium kept low, and so ctl, from running' report
	explain_cycle chain-c | grep 'stageC (pid 153) ran; via stageA, stageB'
	explain_cycle fault-c | grep 'It took 400 page faults'
	ks-why --sleeps --comm ctl --at 12.54 "$TRACES/inv-c.dat" | sed -n 's/.*See it: //p' >plot_command
	grep -- '--pid 138,139,140 --cpu 0 ' plot_command
	bash -c "$(cat plot_command) --format svg" | grep -c medium
}

@test "a sleep shows its stack, block request, lock and sched_blocked_reason" {
	assert_equal "$(query_why '.event, .duration, .waker.pid, (.sleep | .state, .block_request.issue, .block_request.complete),
		(.stack | index("submit_bio_wait") < index("vfs_read"))' --comm ctl --at 40.99 "$TRACES/bio-a.dat")" \
		"sleep|21379790|127|D|40981041461|41002583591|true"
	ks-why --comm ctl --at 40.99 "$TRACES/bio-a.dat" | grep '(state D) in submit_bio_wait, until irq/29'
	assert_equal "$(query_why ".duration, .causes[0].kind, (.sleep | .blocked_reason, .io_wait)" --sleeps "$TRACES/blocked-reason.dat")" \
		"300000000|sleep|wait_on_page_bit|true"
	ks-why --sleeps "$TRACES/blocked-reason.dat" | grep 'for I/O in wait_on_page_bit'
	assert_equal "$(query_why .sleep.lock --sleeps --comm stageB --at 24.69041 "$TRACES/chain-c.dat")" rtmutex
}

@test "a system call is not shown without its exit events, or after a gap" {
	print_table() {
		cat <<-EOF
			0  0 0 sched_switch R 7
			1  0 7 sys_enter_read __syscall_nr=0
			2  0 7 sched_switch S 5
			3  0 5 sched_waking 7 0
			4  0 5 sched_switch R 7
			$1
			10 0 7 sched_switch S 5
			20 0 5 sched_waking 7 0
			21 0 5 sched_switch R 7
			$2
		EOF
	}
	get_syscall() { scenario | query_why .sleep.syscall --sleeps --pid 7 --at 15us; }
	assert_equal "$(print_table '' '22 0 7 sys_exit_read __syscall_nr=0' | get_syscall)" read
	assert_equal "$(print_table '' '' | get_syscall)" null
	assert_equal "$(print_table '6 0 7 ks/lost count=1' '22 0 7 sys_exit_read __syscall_nr=0' | get_syscall)" null
}

@test "a range lists what disturbed an isolated CPU, with counts and maxima" {
	assert_equal "$(query_why '.event, .causes[0].kind, (.causes[1:6][] | select(.comm != "kworker/1:1") |
		"\(.comm) \(.count) \(.duration) \(.max)")' --comm spinner --range 6.467748710,7.964590830 "$TRACES/iso-a.dat")" \
		"range|running|intruder 3 6909060 2477680|call_function_single 25 629030 187260|local_timer 2 326710 255900|reschedule 4 145440 101190"
}

@test "other_cpu_idle is the union of the other CPUs' idle time" {
	assert_equal "$(query_why '.other_cpu_idle / .duration * 100 | round' --comm ctl --top 1 "$TRACES/after-b.dat")" 99
	assert_equal "$(scenario <<-EOF | query_why .other_cpu_idle --pid 7
		0  0 0 sched_switch R 5
		0  1 0 sched_switch R 8
		0  2 0 sched_switch R 9
		10 0 5 sched_waking 7 0
		20 1 8 sched_switch S 0
		30 2 9 sched_switch S 0
		40 1 0 sched_switch R 8
		50 2 0 sched_switch R 9
		90 1 8 sched_switch S 0
		100 0 5 sched_switch S 7
	EOF
	)" 40000
}

@test "a priority inversion needs a real-time sleeper above the preempting task" {
	get_inversion() { print_inversion_table "$@" | scenario | query_why .priority_inversion.duration --sleeps --pid 7 --top 1; }
	assert_equal "$(print_inversion_table 49 19 | get_chains --sleeps)" "task 6 60 <5|running 5 30 <5"
	assert_equal "$(get_inversion 49 19)" 60000
	assert_equal "$(get_inversion 9 19)" null
	assert_equal "$(get_inversion 49 120)" null
}

@test "--at with a task explains its wait, else its sleep or run" {
	print_inversion_table 49 19 | scenario >in.rec
	get_event() { query_why '"\(.event) \(.start / 1000)"' --at "$@" in.rec; }
	assert_equal "$(get_event 50us --pid 7)" "sleep 10"
	assert_equal "$(get_event 10us --pid 7)" "run 4"
	assert_equal "$(get_event 100us --pid 7)" "wakeup_latency 100"
	assert_equal "$(get_event 105us --pid 7)" "wakeup_latency 100"
	assert_equal "$(get_event 110us --pid 7)" "run 105"
	assert_equal "$(get_event 100us --pid 7 --sleeps)" "sleep 10"
	assert_equal "$(get_event 50us --pid 7 --waits 2>/dev/null)" ""
	assert_equal "$(get_event 50us)" "preempt_latency 2"
}

@test "a waking in an interrupt, softirq or timer is not attributed to the interrupted task" {
	explain_waking() {
		get_chains --sleeps <<-EOF
			0  0 0 sched_switch R 7
			10 0 7 sched_switch S 5
			20 0 5 $1
			30 0 5 sched_waking 7 0
			40 0 5 $2
			50 0 5 sched_switch S 7
		EOF
	}
	assert_equal "$(explain_waking 'irq_handler_entry eth0' irq_handler_exit)" "sleep irq eth0 20"
	assert_equal "$(explain_waking 'softirq_entry 3' 'softirq_exit vec=3')" "sleep softirq vector 3 20"
	assert_equal "$(explain_waking 'hrtimer_expire_entry function=poll' hrtimer_expire_exit)" "sleep timer poll 20"
	assert_equal "$(explain_waking 'timer_expire_entry function=process_timeout' timer_expire_exit)" "sleep timer process_timeout 20"
	assert_equal "$(explain_waking other other)" "running 5 20 <5"
}

@test "the time after a timer's expiry is listed apart" {
	assert_equal "$(get_chains --sleeps <<-EOF
		0   0 0 sched_switch R 7
		5   0 7 hrtimer_start hrtimer=1 expires=40000
		10  0 7 sched_switch S 0
		99  0 0 hrtimer_expire_entry hrtimer=1 now=99000 function=wake
		100 0 0 sched_waking 7 0
		101 0 0 hrtimer_expire_exit hrtimer=1
		102 0 0 sched_switch R 7
	EOF
	)" "sleep timer wake (overdue) 60|sleep timer wake 30"
}

@test "a range has the parent's causes before a fork, and is unknown after an exit" {
	cat >table <<-EOF
		0  0 0 sched_switch R 5
		40 0 5 sched_wakeup_new 7 0
		45 0 5 sched_switch S 7
		65 0 7 sched_switch X 0
		90 0 0 sched_waking 5 0
	EOF
	assert_equal "$(get_chains --range 10us,75us <table)" "running 5 30 <5|running 7 20|unknown the task had exited 10|task 5 5"
	assert_equal "$(get_chains --range all <table)" "running 7 20|task 5 5"
	assert_equal "$(get_chains --range 10us,20us <table)" "running 5 10 <5"
	assert_equal "$(get_chains --range 70us,80us <table)" ""
}

@test "a cycle of wakers, a gap and an unrecorded waker are unknown" {
	assert_equal "$(get_chains --sleeps <<-EOF
		0  0 0 sched_switch R 7
		0  1 0 sched_switch R 5
		10 0 7 sched_switch S 0
		10 1 5 sched_switch S 0
		50 1 5 sched_waking 7 0
		50 1 7 sched_waking 5 1
		60 0 0 sched_switch R 7
	EOF
	)" "unknown the recorded wakers form a cycle 40 <5"
	assert_equal "$(get_chains --range 10us,50us <<-EOF
		0  0 0 sched_switch R 7
		0  1 0 sched_switch R 5
		10 0 7 sched_switch S 0
		20 1 5 ks/lost_begin
		30 1 5 ks/lost count=9
		50 1 5 sched_waking 7 0
		60 0 0 sched_switch R 7
	EOF
	)" "unknown events are missing 40"
	# sched_wakeup on an idle CPU is recorded far from its waker.
	assert_equal "$(scenario <<-EOF | query_why '.causes[] | .kind, .record' --sleeps --pid 7
		0  0 0 sched_switch R 7
		0  1 0 sched_switch R 5
		10 0 7 sched_switch S 0
		50 0 0 sched_wakeup 7 0
		60 0 0 sched_switch R 7
	EOF
	)" "unknown|-e sched_waking"
}

@test "a filtered recording blames no task that it does not follow" {
	ks-why --range all --format jsonl --comm ctl "$TRACES/filtered-pid.dat" 2>/dev/null >out
	assert_equal "$(jq -r '[.causes[] | select(.pid != null) | .comm] | unique | join(" ")' out)" ctl
	assert_equal "$(jq 'any(.causes[]; .kind == "unknown")' out)" true
}

@test "a guest's run and sleep show the host's task" {
	assert_equal "$(kvm_pair kvm-2 | query_why "($FIRST_CAUSE), .causes[0].duration" --runs --comm victim --top 1)" \
		"host-task host-hog []|60177574"
	assert_equal "$(kvm_pair kvm | query_why '.sleep | .host_task.comm, .steal' --sleeps --comm victim --top 1)" \
		"host-hog|60202067"
}

@test "a chain continues from a guest's waker through its vCPU's waker on the host" {
	scenario >in.rec <<-EOF
		0   0:0:0 0  sched_switch R 20
		1   0:0:0 20 kvm_entry
		2   1:1:0 0  sched_switch R 7
		10  1:1:0 7  sched_switch S 6
		20  0:0:0 20 kvm_exit io
		21  0:0:0 20 sched_waking 21 0
		22  0:0:0 20 sched_switch S 21
		80  0:0:0 21 sched_waking 20 0
		85  0:0:0 21 sched_switch S 20
		86  0:0:0 20 kvm_entry
		100 1:1:0 6  sched_waking 7 0
		101 1:1:0 6  sched_switch S 7
		110 0:0:0 20 kvm_exit hlt
	EOF
	assert_equal "$(query_why "$CHAINS" --sleeps --pid 7 --vcpu 0=20 in.rec 2>/dev/null)" \
		"host-task 21 58 <6 <21|running 6 24 <6|host-task 21 5 <6|hypervisor io 3 <6"
	ks-why --sleeps --pid 7 --vcpu 0=20 in.rec 2>/dev/null | grep 'pid 21) on the host'
}

@test "a summary equals the sum of its explanations" {
	local subject sums='[.[].causes[]] | group_by([.kind, .pid, .comm, .waker_chain]) | map([.[0].comm, (map(.duration) | add)])'
	ks-span --begin 'print=cycle * begin' --end 'print=cycle * end' "$TRACES/chain-c.dat" -o in.rec
	for subject in --spans --sleeps --runs --range=all; do
		ks-why "$subject" --comm ctl --top all --format jsonl in.rec >each
		ks-why "$subject" --comm ctl --summary --format jsonl in.rec >summary
		assert_equal "$(jq -sc "$sums" summary)" "$(jq -sc "$sums" each)"
		assert_equal "$(jq .count summary)" "$(wc -l <each)"
	done
	ks-why --summary in.rec | grep '^1. "print=cycle \* begin" took ctl .* in 250 spans'
}

@test "CSV has the chain of each cause, and --waits overrides the spans" {
	explain_cycle chain-c --format csv | cut -d , -f 5,12,13,22,23 | head -n 2 | paste -sd '|' >actual
	assert_equal "$(cat actual)" "event,kind,cause_pid,waker_chain,cause_count|span,running,153,151 152 153,4"
	assert_equal "$(query_cycle inv-c .event --waits --comm low)" preempt_latency
	assert_equal "$(query_why '.span_kind, .duration' --spans --top 1 "$TRACES/bio-a.dat")" "block|21542130"
}

@test "contradictory subjects and bad ranges are refused" {
	local trace=$TRACES/inv-c.dat
	assert_error '--sleeps and --range exclude each other' ks-why --sleeps --range all "$trace"
	assert_error 'neither all nor FROM,TO' ks-why --range 12.5 "$trace"
	assert_error '12.6 is not before 12.5' ks-why --range 12.6,12.5 "$trace"
	assert_error '--sort total ranks waits' ks-why --sleeps --sort total "$trace"
}

@test "a chain of 50000 wakers needs no recursion, and merges the chains past the limit" {
	awk 'BEGIN {
		line = "{\"ts\":%d,\"pid\":%d,\"event\":\"sched_switch\",\"fields\":{\"prev_state\":%d,\"next_pid\":%d}}\n"
		printf line, 0, 0, 0, 7
		printf line, 10, 7, 1, 100
		for (pid = 100; pid < 50100; pid++) {
			next_pid = pid < 50099 ? pid + 1 : 7
			printf "{\"ts\":%d,\"pid\":%d,\"event\":\"sched_waking\",\"fields\":{\"pid\":%d,\"target_cpu\":0}}\n", 10 * pid, pid, next_pid
			printf line, 10 * pid + 1, pid, 1, next_pid
		}
	}' | ks-pack >in.rec
	(ulimit -t 20 && ks-why --sleeps --pid 7 in.rec) >report
	# Task 100 runs from 10 ns until it wakes the second of the chain at 1000 ns.
	grep '990 ns  .*(pid 100) ran$' report
}

@test "a simulated scheduler with locks, pipes, timers and forks gets its chains back" {
	run -0 "$PYTHON" "$ROOT/tests/support/simulated_chains.py" 1 25
	[ "$output" -ge 4 ]
}

@test "causes are positive and sum to the duration, on every trace of the corpus" {
	require_corpus
	local trace subject count=0
	while read -r trace; do
		ks-why "$trace" &>/dev/null || continue
		for subject in --waits --sleeps --runs --spans --range=all; do
			ks-why "$subject" --top 40 --format jsonl "$trace" 2>/dev/null || echo "failed: $subject $trace"
			ks-why "$subject" --summary --top 3 --format jsonl "$trace" 2>/dev/null || echo "failed: $subject $trace"
		done >explanations
		assert_equal "$trace $(jq -s 'all(.duration == ([.causes[].duration] | add // 0) and
			all(.causes[]; .max > 0 and .max <= .duration and .count > 0) and .other_cpu_idle <= .duration)' explanations)" "$trace true"
		count=$((count + 1))
	done < <(find "$CORPUS" -name '*.dat' -not -path '*/big/*' | sort)
	[ "$count" -gt 20 ]
}
