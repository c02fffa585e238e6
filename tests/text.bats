#!/usr/bin/env bats
# Reading ftrace text: its forms, fields, loss and waits.
load text

SWITCH='{prev_comm: "a b", prev_pid: 7, prev_prio: 120, next_comm: "c:1", next_pid: 8, next_prio: -1}'

# list_events FILE: what trace-cmd report -t must preserve, by CPU.
list_events() {
	ks-dump --format jsonl "$1" 2>/dev/null | jq -sc 'map(select(.system != "ks")) | sort_by(.cpu)[] |
		[.ts, .cpu, .pid, .event, (.fields | .prev_comm, .prev_pid, .next_comm, .next_pid, .next_prio)]'
}

@test "trace-cmd report of a recording has its events, in every form" {
	local trace options
	for trace in sched-basic marker-names arch-s390x arch-armhf kprobe; do
		list_events "$TRACES/$trace.dat" >expected
		[ -s expected ]
		for options in -t '-t -N' '-t -R' '-t -l' '-t --ts-diff'; do
			# shellcheck disable=SC2086 # several options
			trace-cmd report $options "$TRACES/$trace.dat" >t.txt 2>/dev/null
			list_events t.txt | diff - expected
		done
	done
}

@test "trace-cmd report of a recording has its waits and its loss" {
	local trace options event
	for trace in sched-basic marker-names lost-events lost-overwrite multi-buffer kvm-host rt-c; do
		for options in -t '-t -N' '-t -R'; do
			# shellcheck disable=SC2086 # several options
			trace-cmd report $options "$TRACES/$trace.dat" >t.txt 2>/dev/null
			assert_equal "$(summarise_events t.txt)" "$(summarise_events "$TRACES/$trace.dat")"
			for event in wakeup_latency preempt_latency; do
				assert_equal "$(summarise_waits t.txt $event)" "$(summarise_waits "$TRACES/$trace.dat" $event)"
			done
		done
	done
}

@test "the kernel's text has the flags of the same recording's trace.dat" {
	local filter='select(.system != "ks") | [.cpu, .pid, .event, .common_flags, .common_preempt_count]'
	ks-dump --format jsonl "$TRACES/abs-timestamp-tai.dat" | jq -c "$filter" | sort >expected
	ks-dump --format jsonl "$TRACES/abs-timestamp-tai.kernel.txt" | jq -c "$filter" | sort | diff - expected
}

@test "ks-dump's text reads back with its gaps" {
	local filter='[.ts, .cpu, .pid, .event, .fields.count]'
	ks-dump "$TRACES/lost-overwrite.dat" >t.txt
	ks-dump --format jsonl "$TRACES/lost-overwrite.dat" | jq -c "$filter" >expected
	ks-dump --format jsonl t.txt | jq -c "$filter" | diff - expected
}

@test "task names that imitate columns and fields, or hold a newline, are read" {
	local form
	for form in odd.trace odd.report; do
		copy_text $form
		assert_equal "$(summarise_events $form.txt)" '749 69609907000 69956600000 0'
		assert_equal "$(summarise_waits $form.txt preempt_latency | cut -d ' ' -f 1,3)" '30 58494000'
		assert_equal "$(ks-dump --format jsonl $form.txt | jq -sc '
			map(.fields | select(.next_pid >= 312 and .next_pid <= 323 and .next_pid != 317 and .next_comm != "wl") |
			[.next_pid, .next_comm]) | unique | map(.[1])')" \
			'["two words","a-1 [002] d.","x ==> y:3 [1]"," next_pid=7 ","(  12) z-9","","new\nline","<...>","# hash","pid=1 prio=2","123456789012345"]'
	done
}

@test "every form of sched_switch has the same fields" {
	local text
	for text in \
		'prev_comm=a b prev_pid=7 prev_prio=120 prev_state=D ==> next_comm=c:1 next_pid=8 next_prio=-1' \
		'prev_comm=a b prev_pid=7 prev_prio=120 prev_state=2 next_comm=c:1 next_pid=8 next_prio=-1' \
		'prev_comm=a b prev_pid=0x7 (7) prev_prio=0x78 (120) prev_state=0x2 (2) next_comm=c:1 next_pid=0x8 (8) next_prio=0xffffffff (-1)' \
		'a b:7 [120] D ==> c:1:8 [-1]' \
		'task a b:7 [120] (D) ==> c:1:8 [-1]'; do
		assert_fields "sched_switch: $text" sched/sched_switch "$SWITCH + {prev_state: 2}"
	done
}

@test "the task states of old kernels and of the plugin become those of current kernels" {
	local pair
	for pair in R:0 R+:256 S:1 'D|K:2' 'D|N:128' I:128 x:16 Z:32 P:64 1024:256 2048:256 4096:256 130:2 1026:128 64:16; do
		assert_fields "sched_switch: prev_comm=a b prev_pid=7 prev_prio=120 prev_state=${pair%:*} ==> next_comm=c:1 next_pid=8 next_prio=-1" \
			sched/sched_switch "$SWITCH + {prev_state: ${pair#*:}}"
	done
	assert_fields 'sched_switch: a b:7 [120] W ==> c:1:8 [-1]' sched/sched_switch "$SWITCH + {prev_state: 128}"
}

@test "the events that are analysed have typed fields" {
	assert_fields 'sched_wakeup: a:8 [120] CPU:010' sched/sched_wakeup '{comm: "a", pid: 8, prio: 120, target_cpu: 10}'
	assert_fields 'sched_wakeup: comm=a pid=8 prio=1 success=0 target_cpu=001 extra=x' sched/sched_wakeup \
		'{comm: "a", pid: 8, prio: 1, target_cpu: 1, success: 0, extra: "x"}'
	assert_fields 'task_newtask: pid=8 comm=a clone_flags=100 oom_score_adj=-5' task/task_newtask \
		'{pid: 8, comm: "a", clone_flags: 256, oom_score_adj: -5}'
	assert_fields 'irq_handler_entry: irq=9 name=i2c hub' irq/irq_handler_entry '{irq: 9, name: "i2c hub"}'
	assert_fields 'irq_handler_exit: irq=9 ret=unhandled' irq/irq_handler_exit '{irq: 9, ret: 0}'
	assert_fields 'reschedule_entry: vector=253' irq_vectors/reschedule_entry '{vector: 253}'
	assert_fields 'hrtimer_cancel: hrtimer=0000000000000100' timer/hrtimer_cancel '{hrtimer: 256}'
	assert_fields 'cpu_frequency: state=300000 cpu_id=4' power/cpu_frequency '{state: 300000, cpu_id: 4}'
	assert_fields 'contention_begin: 00000010 (flags=SPIN|MUTEX)' lock/contention_begin '{lock_addr: 16, flags: 33}'
	assert_fields 'block_rq_issue: 8,1 WS 4096 () 64 + 8 [dd]' block/block_rq_issue \
		'{dev: 8388609, rwbs: "WS", bytes: 4096, cmd: "", sector: 64, nr_sector: 8, comm: "dd"}'
	assert_fields 'kvm_exit: reason EXIT_IOIO rip 0x10 info 3f 0' kvm/kvm_exit \
		'{exit_reason: "EXIT_IOIO", guest_rip: 16, info1: 63, info2: 0}'
	assert_fields 'sys_enter: NR 59 (a, 10, 0, 0, 0, 1)' raw_syscalls/sys_enter '{id: 59, args: [10, 16, 0, 0, 0, 1]}'
	assert_fields 'sys_read(fd: 3, count: 400)' syscalls/sys_enter_read '{fd: 3, count: 1024}'
	assert_fields 'sys_read -> 0xfffffffffffffff5' syscalls/sys_exit_read '{ret: -11}'
}

@test "any other event keeps its text" {
	assert_fields 'thermal: zone=soc load={24 19} 100%' unknown/thermal '{text: "zone=soc load={24 19} 100%"}'
	assert_fields 'UNKNOWN TYPE 5' unknown/unnamed '{text: "UNKNOWN TYPE 5"}'
}

@test "a marker has its text in every form, also over several lines" {
	print_events $'tracing_mark_write: a: b\nsecond line' 'print:    0xffffffff81000000: c' 'print:  ip=0x10 buf=d' '0: e' >t.txt
	assert_equal "$(ks-dump --format jsonl t.txt | jq -sc 'map(select(.event == "print").fields.buf)')" \
		'["a: b\nsecond line\n","c\n","d\n","e\n"]'
}

@test "functions in fields and stacks keep their names, also in a stored stream" {
	print_events 'hrtimer_expire_entry: hrtimer=0x10 function=tick_sched_timer now=5' \
		'hrtimer_expire_entry: hrtimer=0x10 now=5 function=it_real_fn/0x0' \
		'hrtimer_expire_entry: hrtimer=0x10 function=pit_timer_fn [kvm] now=5' | ks-read | ks-dump >dump
	assert_equal "$(grep -o 'function=[^ ]*' dump | xargs)" 'function=tick_sched_timer function=it_real_fn function=pit_timer_fn'
	copy_text stack.trace
	ks-read stack.trace.txt | ks-dump | grep -Po '\t=> \K.*' | diff - <(sed -n 's/^ => //p' stack.trace.txt)
}

@test "the option fields is read" {
	copy_text k7.fields
	assert_equal "$(summarise_events k7.fields.txt)" '2116 78244557000 79101271000 0'
	assert_equal "$(summarise_waits k7.fields.txt wakeup_latency)" '269 738725000 71271000'
}

@test "events with one rounded time keep the order of the file" {
	printf '               a-1       [%03d] ..... 1.%06d: e: %d\n' 2 1 0 1 2 1 0 2 2 2 2 3 1 2 4 0 3 5 >t.txt
	assert_equal "$(ks-dump --format jsonl t.txt | jq -r '"\(.fields.text)@\(.ts % 10000)"' | xargs)" \
		'0@1000 1@2000 2@2000 3@2000 4@2000 5@3000'
}

@test "CPUs are merged by time, and a clock that steps back is held" {
	printf '               a-1       [%03d] ..... 1.%06d: e: x\n' 0 5 0 5 0 3 1 4 >t.txt
	assert_equal "$(ks-dump --format jsonl t.txt | jq -r '"\(.cpu):\(.ts % 10000):\(.fields[])"' | xargs)" \
		'1:4000:x 0:5000:x 0:5000:x 0:5000:2000 0:5000:x'
}

@test "integer times are counts, and yield no waits" {
	trace-cmd report "$TRACES/clock-counter.dat" >t.txt
	assert_equal "$(summarise_events t.txt)" "$(summarise_events "$TRACES/clock-counter.dat")"
	assert_error 'counts' ks-sched t.txt
}

@test "loss lines become gaps with their counts" {
	{
		print_events 'e: 1'
		printf '%s\n' 'CPU:0 [LOST 167 EVENTS]' 'CPU:1 [840 EVENTS DROPPED]' 'CPU:2 [EVENTS DROPPED]' \
			'CPU:3 [LOST EVENTS]' '##### CPU 4 buffer started ####'
	} >t.txt
	assert_equal "$(ks-dump --format jsonl t.txt | jq -r 'select(.event == "lost").fields.count' | xargs)" '167 840 -1 -1 -1'
}

@test "an overwritten buffer has a gap on every CPU, and no wait across one" {
	local form
	for form in overrun.trace overrun.report; do
		copy_text $form
		assert_equal "$(summarise_events $form.txt)" '1303 256355094000 261662360000 4'
		assert_equal "$(summarise_waits $form.txt wakeup_latency | cut -d ' ' -f 1,3)" '65 4868000'
	done
}

@test "concatenated traces have a gap between them" {
	{ echo '# tracer: nop' && print_events 'e: 1' && echo '# tracer: nop' && print_events 'e: 1' 'e: 2'; } >t.txt
	assert_equal "$(summarise_events t.txt)" '3 1000010000 1000020000 1'
}

@test "the header states what the text lacks" {
	copy_text odd.trace
	copy_text odd.report
	trace-cmd report -N -t "$TRACES/kprobe.dat" >exact.txt
	assert_equal "$(ks-info odd.trace.txt | sed -n 's/^ *lacks *//p')" 'times finer than 1000 ns'
	assert_equal "$(ks-read odd.report.txt | ks-info | sed -n 's/^ *lacks *//p')" \
		'interrupt flags; the state R+; times finer than 1000 ns'
	assert_equal "$(ks-info exact.txt | sed -n 's/^ *lacks *//p')" 'interrupt flags'
}

@test "a waking of a task whose R may be R+ does not end its preemption wait" {
	print_events 'sched_switch: swapper/0:0 [120] R ==> a:7 [120]' 'sched_switch: a:7 [120] R ==> b:8 [120]' \
		'sched_waking: comm=a pid=7 prio=120 target_cpu=000' 'sched_switch: b:8 [120] S ==> a:7 [120]' |
		sed '1s/-7 /-0 /; 3,4s/-7 /-8 /' >t.txt
	assert_equal "$(summarise_waits t.txt preempt_latency)" '1 20000 20000'
	assert_equal "$(summarise_waits t.txt wakeup_latency)" '0 0 0'
}

@test "instances are streams, which --buffer selects" {
	trace-cmd report -t "$TRACES/multi-buffer.dat" >t.txt
	ks-read --buffer irqs "$TRACES/multi-buffer.dat" -o expected.rec
	ks-read --buffer irqs t.txt -o actual.rec
	assert_equal "$(summarise_events actual.rec)" "$(summarise_events expected.rec)"
	assert_error "there is no buffer 'x'; it has top, timers, irqs" ks-read --buffer x t.txt
}

@test "memory does not grow with the number of events" {
	require_plain_build
	awk 'BEGIN { for (i = 0; i < 1000000; i++)
		printf "               a-1       [%03d] ..... 1.%06d: cpu_idle: state=1 cpu_id=0\n", i % 4, i }' >t.txt
	[ "$(measure_peak_kib ks-read t.txt)" -lt 16384 ]
	assert_equal "$(ks-histo --bins 1 --format jsonl t.txt | jq -s 'map(.count) | add')" 1000000
}

@test "corpus: every text file has its events, times, loss and waits" {
	local file expected event count=0
	require_corpus
	while read -r file expected; do
		echo "$file"
		file=$CORPUS/formats/$file
		# The first CPU of an overwritten buffer has a gap and no loss line.
		assert_equal "$(summarise_events "$file")" "$(jq -r --arg file "$file" \
			'"\(.decoded | "\(.events) \(.first) \(.last)") \(.loss_lines + if $file | endswith("overrun.trace.txt") then 1 else 0 end)"' <<<"$expected")"
		for event in $(jq -r 'select(.loss_lines == 0).ks_waits_n_sum_max // {} | keys[]' <<<"$expected"); do
			assert_equal "$(summarise_waits "$file" "$event")" \
				"$(jq -r --arg event "$event" '.ks_waits_n_sum_max[$event] | map(. // 0) | join(" ")' <<<"$expected")"
		done
		count=$((count + 1))
	done < <(jq -r 'select((.file | test("\\.(txt|html|ctrace)$")) and .decoded.events > 0) | "\(.file) \(tojson)"' \
		"$CORPUS/formats/answers.jsonl")
	[ $count -ge 30 ]
	assert_error 'the latency format is not supported' ks-read "$CORPUS/formats/recorded/same.latency-format.txt"
}

@test "corpus: every text of one recording has its longest wait, within the rounding" {
	local file expected actual
	require_corpus
	expected=$(summarise_waits "$CORPUS/formats/recorded/same.dat" wakeup_latency)
	for file in "$CORPUS"/formats/recorded/same.{trace,tgid*,noirq,report*}.txt; do
		actual=$(summarise_waits "$file" wakeup_latency)
		assert_equal "${actual%% *}" "${expected%% *}"
		((${actual##* } > ${expected##* } - 1000 && ${actual##* } < ${expected##* } + 1000))
	done
}

@test "buffers with different numbers of decimals are merged in time order" {
	cat >report.txt <<-'END'
		cpus=2
		fine:              app-7     [001]     1.000000000: print:                tracing_mark_write: a
		                   app-8     [000]     1.000001: print:                tracing_mark_write: b
		                   app-8     [000]     1.000001: print:                tracing_mark_write: c
		                   app-8     [000]     1.000001: print:                tracing_mark_write: d
		fine:              app-7     [001]     1.000001001: print:                tracing_mark_write: e
	END
	assert_equal "$(ks-read report.txt | ks-dump --format jsonl | jq -sc 'map(.ts - 1e9)')" \
		'[0,1000,1000,1000,1001]'
}
