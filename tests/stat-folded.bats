#!/usr/bin/env bats
# ks-stat --format folded. In bio-a.dat every sched_switch has a stack.
load setup

# get_weight PATTERN: the sum over the matching lines of standard input.
get_weight() {
	awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { printf "%.0f\n", sum }'
}

fold_bio() {
	ks-stat --format folded "$TRACES/bio-a.dat" "$@"
}

# pack_stacks: a line is MICROSECONDS CPU PID FLAGS and one of "stack FRAME...",
# "switch STATE NEXT_PID", "sched_waking PID", "sched_wakeup_new PID" and "runtime NANOSECONDS".
# The task's name is $COMM, or tPID. It goes through the kernel's text format.
pack_stacks() {
	awk '{
		comm = ENVIRON["COMM"] ? ENVIRON["COMM"] : "t" $3
		printf "%16s-%d [%03d] %s %.6f: ", comm, $3, $2, $4, 1 + $1 / 1e6
		if ($5 == "stack") {
			print "<stack trace>"
			for (i = 6; i <= NF; i++)
				print " => " $i
		} else if ($5 == "switch") {
			printf "sched_switch: prev_comm=t%d prev_pid=%d prev_prio=120 prev_state=%s ==> next_comm=t%d next_pid=%d next_prio=120\n", $3, $3, $6, $7, $7
		} else if ($5 ~ /^sched_wak/) {
			printf "%s: comm=t%d pid=%d prio=120 target_cpu=000\n", $5, $6, $6
		} else {
			printf "sched_stat_runtime: comm=%s pid=%d runtime=%d [ns]\n", comm, $3, $6
		}
	}' | ks-read
}

@test "stacks are counted as trace-cmd prints them, outermost frame first" {
	trace-cmd report "$TRACES/bio-a.dat" | awk '
		function flush() { if (stack) counts[stack]++; stack = "" }
		/^=> / { stack = $2 (stack ? ";" : "") stack; next }
		{ flush() }
		END { flush(); for (stack in counts) print stack, counts[stack] }' | sort >expected
	assert_equal "$(get_weight . <expected)" 761
	fold_bio --by event | sed 's/^sched_switch;//' | sort | diff expected -
	fold_bio --by event --event kernel_stack | sed 's/^kernel_stack;//' | sort | diff expected -
	ks-sched "$TRACES/bio-a.dat" | ks-stat --format folded --event sched_switch | diff <(fold_bio) -
}

@test "a sleep weighs its duration, whatever the selector does to the stack's own entry" {
	# The length of ctl's sleep in a disk read was computed from the output of trace-cmd report.
	local pattern='^ctl;entry_SYSCALL_64_after_hwframe;.*;submit_bio_wait;.*;__schedule;'
	assert_equal "$(fold_bio --sleeps | get_weight "$pattern")" 21379790
	assert_equal "$(fold_bio --sleeps --comm ctl --where 'state == "D"' | get_weight "$pattern")" 21379790
	assert_equal "$(fold_bio --sleeps --comm ctl --from 40.99 --to 41.0 | get_weight "$pattern")" 10000000
	ks-stat --sleeps "$TRACES/bio-a.dat" -o off-cpu.folded
	assert_equal "$(get_weight "$pattern" <off-cpu.folded)" 21379790
}

@test "the weights of intervals add up to the table's sums" {
	local kind
	for kind in --sleeps --waits --runs; do
		assert_equal "$(fold_bio $kind | get_weight .)" \
			"$(ks-stat $kind --format jsonl "$TRACES/bio-a.dat" | jq -s 'map(.sum) | add')"
	done
}

@test "an interval has the stack of its own switch, also one that is recorded after its end" {
	pack_stacks >a.rec <<-EOF
		0  0 5 d..2. switch S 7
		10 0 7 d..2. switch S 0
		12 1 6 d..2. sched_waking 7
		13 0 7 d..2. stack schedule first
		20 0 0 d..2. switch R 7
		50 0 7 d..2. switch S 0
		90 1 6 d..2. sched_waking 7
		95 0 0 d..2. switch R 7
		96 0 7 d..2. switch X 0
		97 0 7 d..2. stack schedule do_exit
		9998 0 0 d..2. sched_wakeup_new 7
		9999 0 0 d..2. switch R 7
	EOF
	assert_equal "$(ks-stat --format folded --sleeps --pid 7 a.rec)" $'t7;[no stack] 40000\nt7;first;schedule 2000'
	assert_equal "$(ks-stat --format folded --waits --pid 7 a.rec)" \
		$'t7;wakeup_latency;first;schedule 8000\nt7;wakeup_latency;[no stack] 6000'
	assert_equal "$(ks-stat --format folded --runs --pid 7 a.rec)" \
		$'t7;[no stack] 30000\nt7;first;schedule 10000\nt7;do_exit;schedule 1000'
}

@test "a stack belongs to the event of its CPU and context, and a field can be the weight" {
	pack_stacks >a.rec <<-EOF
		1 0 7 ..... runtime 100
		2 1 8 ..... runtime 20
		3 0 7 d.h1. runtime 3
		4 0 7 d.h1. stack in_irq
		5 0 7 ..... stack in_task
		6 1 8 ..... stack other_cpu
		7 1 8 ..... runtime 9
	EOF
	run -0 --separate-stderr ks-stat --format folded --field runtime a.rec
	assert_equal "$output" $'t7;sched_stat_runtime;in_task 100\nt8;sched_stat_runtime;other_cpu 20\nt7;sched_stat_runtime;in_irq 3'
	# shellcheck disable=SC2154 # run sets it
	[[ $stderr == *'1 of 4 samples have no stack'* ]]
}

@test "each sample of perf has one stack, with the user frames outside the kernel's" {
	ks-stat --format folded --by event "$TRACES/perf/armv7l-callchain.perf.data.zst" >a.folded
	# The figures are those of perf script, which shows user addresses relative to their file.
	# 53 of its frames are a null address at the end of a chain.
	assert_equal "$(get_weight . <a.folded)" 991
	assert_equal "$(awk '{ count += gsub(/;/, "") * $2 } END { print count }' a.folded)" $((12241 - 53))
	assert_equal "$(get_weight '^sched_switch;0xb6...656;0xc03000c0;0xc05d0654;0xc05cfd28;0xc05daa7c;0xc0d45ea4;0xc0d45820;0xc0d45820 ' <a.folded)" 87
}

@test "a name cannot add a frame, a line or a comment" {
	printf '%s\n' '1 0 7 ..... runtime 1' '2 0 7 ..... stack f' | COMM='#a;b' pack_stacks >a.rec
	assert_equal "$(ks-stat --format folded a.rec)" '\x23a\x3bb;sched_stat_runtime;f 1'
	ks-dump --format jsonl a.rec | jq -c '.comm = "a\nb 9\u001b" | if .fields.comm then .fields.comm = .comm else . end' | ks-pack --like a.rec >b.rec
	assert_equal "$(ks-stat --format folded --by comm b.rec | cut -d ';' -f 1)" 'a\x0ab 9\x1b'
}

@test "input without stacks, and options without meaning for them, are refused" {
	assert_error 'no call stacks; record them with' ks-stat --format folded "$TRACES/sched-basic.dat"
	assert_error 'spans have no stacks' fold_bio --spans
	assert_error 'folded excludes' fold_bio --fail-if 'max > 1s'
	assert_error 'not one of table, csv, jsonl$' ks-histo --format folded "$TRACES/bio-a.dat"
}
