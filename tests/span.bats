#!/usr/bin/env bats
# ks-span's pairing, against trace-cmd, a simulator, and tables of events with their expected spans.
load setup
load scenario
load span

@test "built-in spans equal the pairs in trace-cmd's report" {
	local name
	for name in bio-a inv-b kvm-host large-dataloc function-graph; do
		trace-cmd report -N -R -t "$TRACES/$name.dat" | "$PYTHON" "$ROOT/tests/support/span_oracle.py" | sort >expected
		[ "$(wc -l <expected)" -gt 100 ]
		ks-span "$TRACES/$name.dat" | ks-dump --format jsonl |
			jq -r 'select(.event == "span" and .fields.kind != "block") | "\(.ts) \(.pid) \(.fields.kind) \(.fields.duration)"' |
			sort | diff expected -
	done
}

@test "simulated nesting is recovered in spans, bins and slices, and gaps give no false sample" {
	"$PYTHON" "$ROOT/tests/support/span_trials.py" 1 2 3
}

@test "a recorded cycle, period and block request have the lengths in trace-cmd's report" {
	local longest='map(select(.event == "span")) | "\(length) \(max_by(.fields.duration) | "\(.pid) \(.fields.label) \(.fields.duration)")"'
	assert_equal "$(ks-span "${CYCLE[@]}" "$TRACES/inv-b.dat" | ks-dump --format jsonl | jq -rs "$longest")" "250 263 cycle 58 37324484"
	assert_equal "$(ks-span --begin 'print=cycle * begin' "$TRACES/before-b.dat" | ks-dump --format jsonl |
		jq -s 'map(select(.event == "span").fields.duration) | max')" 3756933
	assert_equal "$(ks-span --kind block "$TRACES/bio-a.dat" | ks-dump --format jsonl |
		jq -r 'select(.event == "span") | "\(.ts - .fields.duration) \(.ts) \(.fields.name)"')" "40981041461 41002583591 254,16 read"
}

@test "names come from symbols, print formats and system call numbers" {
	list_names() { ks-span --kind "$1" "$TRACES/$2.dat" | ks-dump --format jsonl | jq -r 'select(.event == "span").fields.name' | sort -u; }
	list_names timer bio-a | grep -x hrtimer_wakeup
	list_names softirq bio-a | grep -x SCHED
	list_names irq bio-a | grep -x virtio1-req.1
	list_names exit kvm-host | grep -x hlt
	list_names function function-graph | grep -x kmem_cache_alloc
	list_names syscall large-dataloc | grep -x execve
}

@test "system call numbers are those of the recording's architecture and word size" {
	# futex, by each architecture's syscall table in Linux; then calls that a table lacks.
	local architecture size number name
	while read -r architecture size number name; do
		assert_equal "$architecture $(make_syscall_stream "$architecture" "$size" "$number" | list_spans)" "$architecture span syscall $name 1 0-1"
	done <<-END
		x86_64 8 202 futex
		x86_64 8 $((0x40000000 + 202)) futex
		i686 4 240 futex
		aarch64 8 98 futex
		armv7l 4 240 futex
		armv7l 4 422 futex_time64
		ppc64le 8 221 futex
		s390x 8 238 futex
		riscv64 8 98 futex
		loongarch64 8 98 futex
		mips 4 4238 futex
		mips64 8 5194 futex
		aarch64 8 455 futex_wait
		x86_64 8 999 syscall 999
		sparc64 8 142 syscall 142
	END
}

@test "nested time is left out of self_duration, also an NMI's" {
	assert_spans <<-END
		10 0 7 softirq_entry 1
		20 0 7 irq_handler_entry eth irq=3
		25 0 7 nmi_handler delta_ns=2000
		30 0 7 irq_handler_exit irq=3
		50 0 7 softirq_exit vec=1
		=
		span nmi NMI 7 23-25
		span irq eth 7 20-30 self=8
		span softirq vector 1 7 10-50 self=30
	END
}

@test "a marker's span overlaps the system calls that write it" {
	assert_spans <<-END
		0 0 7 sys_enter_write __syscall_nr=1
		2 0 7 print buf=B|7|draw
		3 0 7 sys_exit_write __syscall_nr=1 ret=8
		10 0 7 sys_enter_write __syscall_nr=1
		12 0 7 print buf=E
		13 0 7 sys_exit_write __syscall_nr=1 ret=1
		=
		span syscall write 7 0-3 self=2
		span marker draw 7 2-12 self=8
		span syscall write 7 10-13
	END
}

@test "a system call is one span if two events record it, and none if it does not return" {
	assert_spans <<-END
		0 0 7 sys_enter_read __syscall_nr=0
		1 0 7 sys_enter id=0
		5 1 7 sys_exit id=0 ret=1
		6 1 7 sys_exit_read __syscall_nr=0 ret=1
		7 0 8 sys_exit_clone __syscall_nr=56 ret=0
		8 0 8 sys_enter_rt_sigreturn __syscall_nr=15
		9 0 8 sys_exit id=-1 ret=0
		10 0 8 sys_enter_exit_group __syscall_nr=231
		11 0 7 sys_enter_close fd=3
		12 0 7 sys_exit_close ret=0
		=
		span syscall read 7 0-6
		span syscall close 7 11-12
	END
}

@test "a thread's execve returns under its leader's pid" {
	assert_spans <<-END
		0 0 8 sys_enter_execve __syscall_nr=59
		1 0 7 sched_process_exec pid=7 old_pid=8 filename=/bin/true
		2 0 7 sys_exit_execve __syscall_nr=59 ret=0
		=
		span syscall execve 7 0-2
	END
}

@test "each CPU's idle task has its own spans, and Arm's and PowerPC's interrupts pair" {
	assert_spans <<-END
		0 0 0 ipi_entry reason=1
		1 1 0 ipi_entry reason=1
		2 0 0 ipi_exit reason=1
		4 1 0 ipi_exit reason=1
		5 1 0 powerpc/timer_interrupt_entry regs=1
		7 1 0 powerpc/timer_interrupt_exit regs=1
		=
		span irq ipi 0 0-2
		span irq ipi 0 1-4
		span irq timer_interrupt 0 5-7
	END
}

@test "a mutex that spins and then sleeps is one span, and work is named by its function" {
	assert_spans <<-END
		0 0 7 workqueue_execute_start work=1 function=0xabc
		1 0 7 contention_begin lock_addr=64 flags=33
		2 0 7 contention_begin lock_addr=64 flags=32
		9 1 7 contention_end lock_addr=64
		10 1 7 contention_begin lock_addr=96 flags=2
		11 1 7 contention_begin lock_addr=96 flags=2
		12 1 7 contention_end lock_addr=96
		20 1 7 workqueue_execute_end work=1 function=0xabc
		=
		span lock mutex 7 1-9
		discarded_span lock rwsem read 7 10-11 missing_end
		span lock rwsem read 7 11-12
		span work 0xabc 7 0-20 self=11
	END
}

@test "a block request belongs to its issuer, through requeues, partial completions and flushes" {
	assert_spans <<-END
		0 0 7 block_rq_issue dev=0x800010 sector=8 nr_sector=16 rwbs=FWS
		1 0 8 block_rq_issue dev=0x800010 sector=8 nr_sector=8 rwbs=RA
		2 0 9 block_rq_requeue dev=0x800010 sector=8 nr_sector=16 rwbs=WS
		3 0 9 block_rq_issue dev=0x800010 sector=8 nr_sector=16 rwbs=WS
		4 1 0 block_rq_complete dev=0x800010 sector=8 nr_sector=8 rwbs=WS
		5 1 0 block_rq_complete dev=0x800010 sector=8 nr_sector=8 rwbs=RA
		6 1 0 block_rq_complete dev=0x800010 sector=16 nr_sector=8 rwbs=WS
		7 0 9 block_rq_issue dev=0x800010 sector=0 nr_sector=0 rwbs=FF
		8 1 0 block_rq_complete dev=0x800010 sector=-1 nr_sector=0 rwbs=FF
		9 1 0 block_rq_complete dev=0x800010 sector=8 nr_sector=0 rwbs=WS
		=
		span block 8,16 read 8 1-5
		span block 8,16 write 7 0-6
		span block 8,16 flush 9 7-8
	END
}

@test "two block requests with one key give no sample" {
	assert_spans <<-END
		0 0 7 block_rq_issue dev=1 sector=8 nr_sector=8 rwbs=R
		1 0 8 block_rq_issue dev=1 sector=8 nr_sector=8 rwbs=R
		2 0 0 block_rq_complete dev=1 sector=8 nr_sector=8 rwbs=R
		=
		discarded_span block 0,1 read 7 0-1 ambiguous
		discarded_span block 0,1 read 8 1-2 ambiguous
	END
}

@test "asynchronous markers pair by process, name and cookie" {
	assert_spans <<-END
		0 0 7 print buf=S|7|a|b|1
		1 0 7 print buf=S|7|a|b|2
		2 0 7 print buf=C|7|count|2
		3 0 7 print buf=Exit
		4 1 8 print buf=F|7|a|b|1
		6 1 8 print buf=F|9|a|b|2
		=
		span marker a|b 8 0-4
		open_span marker a|b 7 1-6
		discarded_span marker a|b 8 0-6 no_begin initial
	END
}

@test "frequency and idle are off by default, and belong to the CPU in cpu_id" {
	cat >table <<-END
		0 0 7 cpu_frequency state=450000 cpu_id=1
		1 1 0 cpu_idle state=4294967295 cpu_id=1
		2 1 0 cpu_idle state=2 cpu_id=1
		5 1 0 cpu_idle state=4294967295 cpu_id=1
		6 0 8 cpu_frequency state=850000 cpu_id=1
		9 0 8 tick
	END
	assert_equal "$(scenario <table | list_spans)" ""
	assert_equal "$(scenario <table | list_spans --kind idle,frequency)" "span idle 2 0 2-5
span frequency 450000 0 0-6
open_span frequency 850000 0 6-9"
	assert_equal "$(scenario <table | ks-span --kind frequency | ks-dump --format jsonl | jq -s -c 'map(select(.system == "ks").cpu)')" "[1,1]"
}

@test "a public trace's frequencies sum to their known residencies" {
	require_corpus
	assert_equal "$(ks-span --kind frequency "$CORPUS/public/arm64-lisa-schedload-v6.dat" | ks-dump --format jsonl |
		jq -sc 'map(select(.event == "span" and .cpu == 0).fields) | group_by(.name) | map([.[0].name, (map(.duration) | add)])')" \
		'[["450000",100064360],["850000",83532380]]'
}

@test "unbalanced events give no sample, and are counted" {
	assert_spans <<-END
		0 0 7 softirq_entry 1
		1 0 7 irq_handler_entry eth irq=3
		5 0 7 softirq_exit vec=1
		6 0 7 irq_handler_exit irq=3
		7 0 7 irq_handler_entry eth irq=3
		8 0 7 sched_switch 1 9
		10 0 9 sys_enter_read __syscall_nr=0
		12 0 9 sys_exit_write __syscall_nr=1 ret=1
		13 0 9 funcgraph_entry func=1 depth=0
		14 0 9 funcgraph_entry func=2 depth=1
		15 0 9 funcgraph_entry func=2 depth=1
		16 0 9 funcgraph_exit func=2 depth=1
		17 0 9 funcgraph_exit func=1 depth=0
		=
		discarded_span irq eth 7 1-5 missing_end
		span softirq vector 1 7 0-5
		discarded_span irq  7 0-6 no_begin
		discarded_span irq eth 7 7-8 missing_end
		discarded_span syscall read 9 10-12 missing_end
		discarded_span syscall write 9 10-12 no_begin
		discarded_span function 0x2 9 14-15 missing_end
		span function 0x2 9 15-16
		span function 0x1 9 13-17 self=3
	END
	grep -F "irq spans: 0 complete; no samples: 1 without a begin, 2 without an end" notes
}

@test "a gap on another CPU discards a span only if its task may have run there" {
	assert_spans <<-END
		0 0 1 sched_switch 1 7
		1 1 9 ks/lost_begin
		2 0 7 print buf=B|7|stays
		3 0 7 print buf=E
		4 0 7 print buf=B|7|sleeps
		5 0 7 sched_switch 1 1
		6 0 1 softirq_entry 1
		7 1 9 ks/lost count=3
		8 0 1 softirq_exit vec=1
		9 0 7 print buf=E
		10 0 7 print buf=B|7|open
		11 0 7 ks/lost_begin
		12 0 7 ks/lost count=1
		=
		span marker stays 7 2-3
		span softirq vector 1 1 6-8
		discarded_span marker sleeps 7 4-9 lost
		discarded_span marker open 7 10-12 lost
	END
}

@test "a task's events with one timestamp on two CPUs may have either order" {
	assert_spans <<-END
		0 1 7 sys_enter_read __syscall_nr=0
		1 1 7 print buf=B|7|first
		5 0 7 hrtimer_expire_entry hrtimer=1 function=0xabc
		5 1 7 sys_exit_read __syscall_nr=0 ret=1
		6 0 7 hrtimer_expire_exit hrtimer=1
		8 0 7 print buf=B|7|second
		8 1 7 print buf=E
		9 0 7 print buf=E
		=
		span syscall read 7 0-5 self=1
		span timer 0xabc 7 5-6
		discarded_span marker second 7 8-8 ambiguous
		discarded_span marker first 7 1-9 ambiguous
	END
}

@test "a held clock gives no sample" {
	assert_spans <<-END
		0 0 7 softirq_entry 1
		5 0 7 ks/clock_held step=2000
		5 0 7 softirq_exit vec=1
		6 0 7 softirq_entry 1
		7 0 7 softirq_exit vec=1
		=
		discarded_span softirq vector 1 7 0-5 clock_held
		span softirq vector 1 7 6-7
	END
}

@test "a span ends with its task and with its machine's data, and a reused pid has a new life" {
	cat >table <<-END
		0 0:0:0 7 print buf=B|7|first
		1 0:0:0 7 sched_switch 16 1
		2 0:0:0 1 sched_wakeup_new 7 0
		3 0:0:0 1 sched_switch 1 7
		4 0:0:0 7 print buf=E
		5 0:0:0 7 print buf=B|7|second
		6 0:0:0 7 sched_switch 1 1
		9 1:1:0 7 print buf=E
	END
	assert_equal "$(scenario <table | list_spans)" "open_span marker first 7 0-1
discarded_span marker  7 0-4 no_begin
open_span marker second 7 5-6
discarded_span marker  7 9-9 no_begin initial"
	assert_equal "$(scenario <table | ks-span | ks-sched | ks-dump --format jsonl |
		jq -sc 'map(select(.pid == 7 and (.event | test("^(run|open_span)$"))).fields.life)')" "[0,0,1,1]"
}

@test "events that two buffers recorded give one span" {
	assert_spans <<-END
		0 0:0 7 softirq_entry 1
		1 1:0 7 softirq_entry 1
		2 0:0 7 softirq_exit vec=1
		3 1:0 7 softirq_exit vec=1
		4 0:0 7 print buf=B|7|a
		5 1:0 7 print buf=B|7|a
		6 0:0 7 print buf=E
		7 1:0 7 print buf=E
		=
		span softirq vector 1 7 0-2
		span marker a 7 4-6
	END
}

@test "user spans nest within a task, and periods follow each other" {
	assert_spans --begin enter --end leave --name call <<-END
		0 0 7 enter
		1 0 7 enter
		2 1 8 leave
		3 0 7 leave
		7 1 7 leave
		=
		discarded_span user call 8 0-2 no_begin initial
		span user call 7 1-3
		span user call 7 0-7 self=5
	END
	assert_spans --begin tick <<-END
		0 0 7 tick
		1 1 8 tick
		4 1 7 tick
		9 0 7 tick
		=
		span user tick 7 0-4
		span user tick 7 4-9
		open_span user tick 7 9-9
		open_span user tick 8 1-9
	END
}

@test "one cycle's end never closes another cycle's begin" {
	assert_spans "${CYCLE[@]}" --name cycle <<-END
		0 0 7 print "buf=cycle 1 begin"
		3 0 7 print "buf=cycle 2 end"
		4 0 7 print "buf=cycle 3 begin"
		5 0 7 print "buf=cycle 3 end"
		6 0 7 print "buf=cycle 4 begin"
		8 0 7 print "buf=cycle 4 end"
		=
		discarded_span user cycle 7 0-3 no_begin
		span user cycle 7 4-5
		span user cycle 7 6-8
		discarded_span user cycle 7 0-8 missing_end
	END
	grep -F "user spans: 2 complete; no samples: 1 without a begin, 1 without an end" notes
}

@test "a key pairs across tasks and machines, by fields or a marker's wildcard" {
	assert_spans --begin 'print=send * now' --end reply --key buf=ack --name request <<-END
		0 0:0:0 7 print "buf=send 17 now"
		1 0:0:0 7 print "buf=send 18 now"
		2 0:0:0 7 print "buf=send 19 now"
		3 0:0:0 7 print "buf=send 19 now"
		4 1:1:0 9 reply ack=18
		5 1:1:0 9 reply ack=19
		8 1:1:1 8 reply ack=17
		=
		discarded_span user request 7 2-3 missing_end
		span user request 9 1-4
		span user request 9 3-5
		span user request 8 0-8
	END
}

@test "a pattern or key that matches nothing is an error with the nearest candidates" {
	local trace=$TRACES/inv-b.dat
	assert_error "no marker matches 'cycle \* start'; the nearest are 'cycle 0 (begin|end)'" ks-span --begin 'print=cycle * start' "$trace"
	assert_error "no marker matches 'cycle \* ended'; the nearest are 'cycle 0 end'" \
		ks-span --begin 'print=cycle * begin' --end 'print=cycle * ended' "$trace"
	assert_error "no event matches 'sched_swtich'; the nearest are 'sched_switch'" ks-span --begin sched_swtich "$trace"
	assert_error "no recorded event matches 'sched_stat_wait'; the nearest are .*'sched_stat_runtime'" ks-span --begin sched_stat_wait "$trace"
	assert_error "only a marker has a text" ks-span --begin sched_switch=x "$trace"
	assert_error "sched_switch has no field 'pid'; it has prev_comm, prev_pid" ks-span --begin sched_switch --key pid "$trace"
	assert_error "need --begin" ks-span --end sched_switch "$trace"
	assert_error "syscall" ks-span --kind syscal "$trace"
}

@test "input that would give false spans is refused" {
	ks-filter --cpu 0 "$TRACES/bio-a.dat" --where 'common_pid != 0' -o thinned.rec
	assert_error "has dropped some .* filter after ks-span" ks-span --kind irq thinned.rec
	assert_error "not nanoseconds" ks-span "$TRACES/clock-x86-tsc.dat"
}

@test "open spans are limited, and memory does not follow the number of events" {
	require_plain_build
	pack_markers() { seq "$1" | awk -v pid="$2" -v text="$3" \
		'{ printf "{\"ts\":%d,\"pid\":%d,\"event\":\"print\",\"fields\":{\"buf\":\"" text "\"}}\n", $1, pid ? pid : $1, $1 }' | ks-pack; }
	pack_markers 300 7 'B|7|%d' | ks-span 2>notes >/dev/null
	grep -F "44 past the limit of open spans, 256 open at the end" notes
	pack_markers 131073 0 'B|7|%d' >tasks.rec
	assert_error "more than 131072 spans are open" ks-span tasks.rec
	pack_markers 100000 7 'S|7|a|%d' >small.rec
	pack_markers 400000 7 'S|7|a|%d' >large.rec
	local small large
	small=$(measure_peak_kib ks-span small.rec 2>notes)
	large=$(measure_peak_kib ks-span large.rec 2>notes)
	grep -F "334464 past the limit of open spans, 65536 open at the end" notes
	((large < small + 4096 && large < 65536))
}
