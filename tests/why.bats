#!/usr/bin/env bats
# ks-why: tasks as causes, options and output.
load setup
load scenario
load why

@test "the hog that blocked the victim is named" {
	assert_equal "$(read_blocked_trace | query_why '"\(.ts) \(.duration) \(.causes[0] | "\(.comm) \(.pid) \(.prio)")"' --comm victim --top 1)" \
		"15479660330 39473921 hog 195 9"
}

@test "a wait has the priority that the task had for most of it" {
	explain_trace priority-boost --pid 7 | grep -Fx '1. holder (pid 7, nice 0) waited 50.000 ms'
}

@test "a task that is traced as runnable while it is being woken has a waker, and is not throttled" {
	explain_trace waking-as-running-5.15 --pid 7 >report
	grep -F 'woken by b (pid 8) on CPU 1' report
	run ! grep throttled report
}

@test "a summary names a task as at its longest wait" {
	assert_equal "$(scenario <<-EOF | query_why .comm --summary --pid 7
		10  0 5 sched_wakeup 7 comm=first
		90  0 5 sched_switch S 7 next_comm=first
		100 0 7 sched_switch R 5 prev_comm=second
		110 0 5 sched_switch S 7 next_comm=second
	EOF
	)" first
}

@test "the table shows the wait, its waker and its causes" {
	read_blocked_trace >in.rec
	ks-why --top 1 in.rec >table
	grep -Fx '1. victim (pid 194, RT priority 80) waited 39.474 ms' table
	grep -E '15.440186409 +woken by irq local_timer on CPU 1' table
	grep -E '98.7% .* task +hog \(pid 195, RT priority 90\)' table
}

@test "the suggested ks-plot command names its input and runs as printed" {
	local input
	read_blocked_trace >in.rec
	cp in.rec "it's \$(touch injected).rec"
	cp in.rec $'escape\e[2J\'\\n\n.rec'
	cp in.rec ./-x.rec
	cp "$TRACES/why-blocked.dat" trace.dat
	for input in *.rec trace.dat; do
		ks-why --top 1 -- "$input" >table
		run ! grep -e $'\e' -e ' -o ' -e 'standard input' table
		bash -c "$(sed -n 's/.*See it: //p' table)" >picture.svg </dev/null
		grep -q victim picture.svg
	done
	[ ! -e injected ]
}

@test "for input that cannot be reopened, the suggested command reads standard input and a note says so" {
	local table
	read_blocked_trace >in.rec
	ks-why --top 1 <in.rec >redirected
	ks-why --top 1 /dev/stdin <in.rec >device
	ks-why --top 1 <(cat in.rec) >pipe
	for table in redirected device pipe; do
		grep -F 'give it the same stream on standard input' "$table"
		read_blocked_trace | bash -c "$(sed -n 's/.*See it: //p' "$table")" >picture.svg
		grep -q victim picture.svg
	done
}

@test "a recording gives the same report as ks-read | ks-sched" {
	local trace options
	for trace in why-blocked cyc lost-events cg-b filtered-follow; do
		for options in --top=all --summary; do
			ks-read "$TRACES/$trace.dat" | ks-sched | ks-why "$options" --format jsonl >expected
			ks-why "$options" --format jsonl "$TRACES/$trace.dat" | cmp - expected
		done
	done
}

@test "a time from ks-stat's MAX AT column selects that wait" {
	local max_at
	read_blocked_trace >in.rec
	max_at=$(ks-stat in.rec | grep -m 1 '^victim' | grep -Eo '[0-9]+\.[0-9]{9}')
	assert_equal "$(query_why .duration --at "$max_at" --comm victim <in.rec)" 39473921
}

@test "the selector matches the CPU at a wait's end, and a window that overlaps it" {
	scenario >in.rec <<-EOF
		10 0 5 sched_wakeup 7 0
		20 1 6 sched_wakeup 8 1
		40 0 5 sched_switch S 7 next_comm=first
		90 1 6 sched_switch S 8 next_comm=second
	EOF
	assert_equal "$(query_why .pid --top all --stream 0-5 --comm first,second <in.rec)" "8|7"
	assert_equal "$(query_why .pid --cpu 0 <in.rec)" 7
	assert_equal "$(query_why .pid --pid 7 --comm second <in.rec)" ""
	assert_equal "$(query_why .duration --from 41us --to 50us <in.rec)" 70000
	assert_equal "$(query_why .duration --from 12us --duration 7us <in.rec)" 30000
}

@test "on every trace, the waits are ks-sched's, and their causes are positive and sum exactly" {
	local trace
	kvm_pair kvm >kvm.rec
	kvm_pair kvm-2 >kvm-2.rec
	for trace in "$TRACES"/*.dat kvm.rec kvm-2.rec; do
		case ${trace##*/} in
		# Damaged files, a text recording, and clocks that do not count nanoseconds.
		cut-* | damaged-* | empty-v6-truncated.dat | latency-v7.dat) continue ;;
		clock-counter.dat | clock-tsc2nsec-on-local.dat | *-x86-tsc.dat | instance-clocks.dat) continue ;;
		*.dat) ks-read "$trace" -o read.rec 2>/dev/null ;;
		*) cp "$trace" read.rec ;;
		esac
		ks-dump --format jsonl read.rec >entries
		grep -q '"event":"sched_switch"' entries || continue
		ks-sched -o in.rec read.rec
		ks-why --top 0 --format jsonl in.rec >>explained 2>/dev/null
		ks-filter --event 'ks/*_latency,ks/open_wait' in.rec | ks-dump --format jsonl >>measured
	done
	assert_equal "$(jq -c 'select(any(.causes[]; .duration <= 0) or ([.causes[].duration] | add // 0) != .duration)' explained)" ""
	jq -c '[.ts, .stream, .pid, .event, .duration]' explained | sort |
		cmp - <(jq -c 'select(.fields.duration) | [.ts, .stream, .pid, .event, .fields.duration]' measured | sort)
	[ "$(wc -l <explained)" -gt 20000 ]
}

@test "a simulated scheduler with nested interrupts, migrations and preempted vCPUs yields its known causes" {
	simulate causes 1 3
	simulate causes 1 12 guest
	simulate causes 1 12 ties
	simulate causes 1 12 ties guest
}

@test "a wait follows migrations, and is unknown where they were not recorded" {
	cat >table <<-EOF
		0  1 0 sched_switch R 6
		10 0 7 sched_switch R 5
		40 1 6 sched_migrate_task 7 0 1
		60 1 6 sched_switch S 7
	EOF
	assert_equal "$(scenario <table | get_causes)" "task 5 30|task 6 20"
	grep -v migrate table | scenario | ks-why --pid 7 >report 2>/dev/null
	grep -E '100.0% +50.000 us +unknown' report
	grep 'trace-cmd record -e sched_migrate_task' report
}

@test "an open wait is explained, by a task that never switched" {
	assert_equal "$(scenario <<-EOF | ks-sched | query_why ".event, (.causes | $SHARES)"
		0   0 0 sched_switch R 5
		10  0 5 sched_wakeup 7 1
		900 1 6 print
	EOF
	)" "open_wait|task 6 890"
}

@test "the longest ten are the default, and options restrict them" {
	read_blocked_trace >in.rec
	assert_equal "$(query_why .duration <in.rec)" "$(ks-filter --event 'ks/*_latency' in.rec | ks-dump --format jsonl |
		jq .fields.duration | sort -rn | sed 10q | paste -sd '|')"
	assert_equal "$(query_why .comm --at 15.46s --min 10ms <in.rec)" victim
	assert_equal "$(query_why .comm --min 6ms <in.rec)" victim
	assert_equal "$(ks-why --comm nobody in.rec)" "No wait matches."
}

@test "the summary totals each task's waits" {
	read_blocked_trace >in.rec
	assert_equal "$(ks-why --summary --format jsonl in.rec |
		jq -s '[(map(.count) | add), (map(.duration) | add), (map(.causes[].duration) | add)] | join(" ")' -r)" \
		"$((848 + 10)) $((107451929 + 2019609)) $((107451929 + 2019609))"
	assert_equal "$(query_why '"\(.comm) \(.causes[0].comm)"' --summary --top 1 <in.rec)" "victim hog"
	ks-filter --to 15.479s in.rec | ks-why --summary --comm victim | grep 'waits, 1 still open'
}

@test "waits that cannot be explained are counted" {
	ks-read "$TRACES/lost-events.dat" | ks-sched | ks-why | grep -E 'Left out: [0-9]+ discarded waits'
	read_blocked_trace | ks-filter --from 15.46s | ks-why --comm victim | grep 'Left out: 1 wait of up to 39.474 ms that began before'
}

@test "names from the trace stay text" {
	printf '10 0 5 sched_wakeup 7 comm=\033[2J\n20 0 5 sched_switch S 7 prev_comm==cmd\n' | scenario >in.rec
	ks-why in.rec | grep -F '\x1b[2J'
	ks-why --format csv in.rec | grep -F "'=cmd"
}

@test "misuse and input that would give false causes are rejected" {
	read_blocked_trace >in.rec
	assert_error 'an earlier stage has dropped' ks-why <(ks-filter --pid 194 in.rec)
	assert_error 'counts cycles' ks-why <(ks-read "$TRACES/clock-x86-tsc.dat")
	assert_error 'not CPU=PID' ks-why --vcpu 160 in.rec
	assert_error 'one machine.*ks-merge' ks-why --vcpu 0=160 in.rec
	assert_error 'no stream 3' ks-why --stream 3 in.rec
}
