#!/usr/bin/env bats
# ks-sched's rules for complete recordings.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

# figures FILE [OPTION]...: count, sum and maximum of the wake-up, then the preemption waits.
figures() {
	ks-read "$1" | ks-sched "${@:2}" 2>/dev/null | ks-filter --event 'ks/*_latency' |
		ks-dump --format jsonl | jq -rs '[("wakeup_latency", "preempt_latency") as $event |
			map(select(.event == $event).fields.duration) | length, add // 0, max // 0] | join(" ")'
}

@test "the waits of recorded traces equal those of an independent implementation" {
	local name expected
	while read -r name expected; do
		assert_equal "$name $(figures "$TRACES/$name.dat")" "$name $expected"
	done <<-EOF
		sched-basic 545 498688718 26432219 166 115490286 28481139
		why-blocked 848 107451929 39473921 10 2019609 635947
		sched-switch-wakeup 367 26563524 2360087 115 25785102 10463532
		sched-switch-waking 326 31954946 3441211 106 9835617 2838129
		sched-switch-only 0 0 0 158 35459193 7862340
		kernel-6.12-subbuf16k 257 42490386 6524414 26 8689531 3769650
		arch-s390x 356 140482755 9244344 143 125399915 31055817
		arch-armhf 515 156975600 19333808 272 185609392 14794320
		multi-buffer 296 133435522 14540713 99 30651081 7513144
		lost-events 2982 609234723 11826402 2148 410439508 12959073
		lost-overwrite 289 30781089 4074067 72 17136487 7225869
		kvm-guest 341 156104740 29452341 3 602502 279556
	EOF
}

@test "old Arm kernels give the known waits, and the run time that BART asserts" {
	require_corpus
	assert_equal "$(figures "$CORPUS/public/arm32-exynos-hmp-v6.dat")" "310 33465006 4977542 303 244854215 10270042"
	assert_equal "$(figures "$CORPUS/public/arm64-lisa-schedload-v6.dat")" "0 0 0 83 7340120 383920"
	assert_equal "$(ks-read "$CORPUS/public/arm64-bart-sched-v6.dat" | ks-sched 2>/dev/null |
		ks-filter --event ks/run --pid 4734 --where 'partial == 0' | ks-dump --format jsonl |
		jq -rs '"\(map(.fields.duration) | add) \(last.cpu)"')" "3473720 5"
}

@test "--start wakeup gives the mean of trace-cmd report -w" {
	local count sum
	read -r count sum _ < <(figures "$TRACES/sched-switch-wakeup.dat" --start wakeup)
	assert_equal "$(((sum + count / 2) / count))" 72380
}

@test "a waking of a running task does not start the wait that a later waking starts" {
	assert_equal "$(scenario <<-EOF | waits
		0      1 0 sched_switch R 7
		10     0 5 sched_waking 7 1
		500    1 7 sched_switch S 0
		900000 0 5 sched_waking 7 1
		900017 1 0 sched_switch R 7
	EOF
	)" "wakeup_latency 7 17"
}

@test "a waking just before the sleep starts the wait at the switch-out" {
	scenario >in.rec <<-EOF
		10 0 5 sched_waking 7 1
		11 1 7 sched_switch S 0
		13 1 0 sched_wakeup 7 1
		20 1 0 sched_switch R 7
	EOF
	assert_equal "$(waits <in.rec)" "wakeup_latency 7 9"
	assert_equal "$(waits --start wakeup <in.rec)" "wakeup_latency 7 7"
}

@test "without sched_wakeup such a wait is inferred, and is never left open" {
	scenario >in.rec <<-EOF
		0  1 0 sched_switch R 7
		10 0 5 sched_waking 7 1
		11 1 7 sched_switch S 0
		20 1 0 sched_switch R 7
		30 0 5 sched_waking 7 1
		31 1 7 sched_switch S 0
		99 0 5 print
	EOF
	assert_equal "$(waits <in.rec)" "wakeup_latency 7 9"
	assert_equal "$(ks-sched in.rec | entries wakeup_latency .fields.inferred)" 1
}

@test "the waker is the task of the waking, not of the wakeup" {
	assert_equal "$(scenario <<-EOF | ks-sched | entries wakeup_latency '.fields | "\(.duration) \(.waker) \(.start)"'
		10 0 5 sched_waking 7 1
		14 1 0 sched_wakeup 7 1
		20 1 0 sched_switch R 7
	EOF
	)" "10000 5 sched_waking"
}

@test "the idle task has no waits and no runs" {
	assert_equal "$(scenario <<-EOF | ks-sched 2>/dev/null | entries '*' 'select(.pid == 0)'
		10 0 0 sched_switch R 5
		20 1 0 sched_switch R 6
		30 0 5 sched_switch S 0
		40 1 6 sched_switch S 0
	EOF
	)" ""
}

@test "a second wake-up discards the first wait, but not a preemption" {
	assert_equal "$(scenario <<-EOF | waits
		0  0 7 sched_switch S 5
		10 0 5 sched_wakeup 7 0
		50 0 5 sched_wakeup 7 0
		60 0 5 sched_switch R 7
		70 0 7 sched_wakeup 5 0
		90 0 7 sched_switch S 5
	EOF
	)" "discarded 7 40|wakeup_latency 7 10|preempt_latency 5 30"
}

@test "a task that runs all through the trace is not left waiting by a wake-up" {
	assert_equal "$(scenario <<-EOF | waits
		0   0 0 sched_switch R 5
		10  0 5 sched_wakeup 7 1
		900 1 7 print
	EOF
	)" ""
}

@test "names are those of the time, and do not make two tasks one" {
	scenario <<-EOF | ks-sched -o out.rec
		10 0 0 sched_wakeup 7 comm=sh
		11 0 0 sched_switch R 7 next_comm=sh
		12 0 7 sched_switch R 8 "prev_comm=a b:c" next_comm=worker
		14 0 8 sched_switch R 7 prev_comm=worker "next_comm=a b:c"
		15 0 7 sched_switch R 8 prev_comm=worker next_comm=worker
		19 0 8 sched_switch S 7 prev_comm=worker next_comm=worker
	EOF
	assert_equal "$(entries '*_latency' '"\(.pid) \(.fields.comm)"' <out.rec)" "7 sh|7 a b:c|8 worker|7 worker"
	assert_equal "$(ks-stat --by task --format jsonl out.rec | jq -r 'select(.pid > 0) | "\(.pid) \(.comm)"' |
		sort | paste -sd '|')" "7 worker|8 worker"
}

@test "a reused pid is a new task" {
	assert_equal "$(scenario <<-EOF | ks-sched | entries wakeup_latency .fields.life
		10 0 0 sched_wakeup_new 7
		11 0 0 sched_switch R 7
		12 0 7 sched_switch X 0
		20 0 0 sched_wakeup_new 7
		21 0 0 sched_switch R 7
	EOF
	)" "0|1"
}

@test "events split over buffers, or recorded in two, give the waits of one buffer" {
	ks-read "$TRACES/sched-basic.dat" | ks-filter --event 'sched_switch,sched_wak*' |
		ks-dump --format jsonl | jq -c '{ts, cpu, pid, event, fields, machine: 0}' >lines
	ks-pack lines | waits >one
	jq -c '.stream = if .event == "sched_switch" then 1 else 0 end' lines | ks-pack | waits | cmp - one
	jq -c '., (.stream = 1 | .ts += 1)' lines | ks-pack | waits | cmp - one
	assert_equal "$(tr '|' '\n' <one | grep -c latency)" $((545 + 166))
}

@test "the same pid and CPU on two machines are never mixed" {
	assert_equal "$(scenario <<-EOF | ks-sched | entries '[wo]*' '"\(.stream) \(.event) \(.ts) \(.fields.duration)"'
		10 0:0:0 0 sched_wakeup 7
		12 1:1:0 0 sched_wakeup 7
		15 1:1:0 0 sched_switch R 7
		16 1:1:0 7 sched_wakeup 8
		18 1:1:0 7 print
		40 0:0:0 0 sched_switch R 7
	EOF
	)" "1 wakeup_latency 15000 3000|1 open_wait 18000 2000|0 wakeup_latency 40000 30000"
}
