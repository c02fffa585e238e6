#!/usr/bin/env bats
# Reading Perfetto traces. The figures of recorded files come from a separate decoder.
load setup

# make_trace PACKETS: a Python list without its brackets; see pftrace.py.
make_trace() {
	"$PYTHON" "$ROOT/tests/support/pftrace.py" "$1"
}

# query FILE FILTER: jq over the entries, with results on one line.
query() {
	ks-dump --format jsonl "$1" | jq -c "$2" | paste -sd ' '
}

list_waits() {
	ks-sched "$@" 2>/dev/null | ks-dump --format jsonl |
		jq -r 'select(.event | endswith("_latency")) | "\(.event) \(.pid) \(.ts) \(.fields.duration)"' | sort
}

list_gaps() {
	query "$1" 'select(.event | startswith("lost")) | [.event, .cpu, .ts]'
}

# Events, first and last time, gaps, then count/sum/max of the wake-up and the preemption waits.
# The separate decoder drops each CPU's first compact switch, so waits that it starts or ends are
# left out unless the second argument is "plain".
summarise() {
	ks-sched "$1" 2>/dev/null | ks-dump --format jsonl | awk -v is_plain="${2:+1}" '
		function get_number(key) {
			match($0, "\"" key "\":[0-9]+")
			return substr($0, RSTART + length(key) + 3, RLENGTH - length(key) - 3)
		}
		{ ts = substr($0, 7, index($0, ",") - 7) }
		!/"system":"ks"/ { if (!events++) first = ts; last = ts }
		/"event":"lost"/ { gaps++ }
		/"event":"sched_switch"/ && !is_plain && !seen[get_number("cpu")]++ { first_switch[ts] }
		/"event":"(wakeup|preempt)_latency"/ {
			is_preemption[++n] = /"event":"preempt/
			end[n] = ts
			duration[n] = get_number("duration") + 0
		}
		END {
			for (i = 1; i <= n; i++) {
				if (end[i] in first_switch || sprintf("%.0f", end[i] - duration[i]) in first_switch)
					continue
				kind = is_preemption[i]
				count[kind]++
				sum[kind] += duration[i]
				if (duration[i] > max[kind]) max[kind] = duration[i]
			}
			printf "%d %s %s %d", events, first, last, gaps
			for (kind = 0; kind < 2; kind++)
				printf " %d/%.0f/%.0f", count[kind], sum[kind], max[kind]
		}'
}

@test "compressed, generic and self-described traces give their events and waits" {
	assert_equal "$(summarise "$TRACES/pf-deflate.pftrace")" \
		'3657 86407093510 87713710460 0 375/284914490/26809980 59/97379460/41830620'
	assert_equal "$(summarise "$TRACES/pf-generic-old.pftrace")" \
		'1087 134956210240 136406814250 0 207/318741330/90263220 9/153061870/78767210'
	assert_equal "$(summarise "$TRACES/pf-monoraw-generic.pftrace")" \
		'1636 132192289090 133403116850 0 200/226026510/34583510 22/169543790/55983230'
}

@test "the corpus gives its events and waits" {
	require_corpus
	local name encoding expected
	while read -r name encoding expected; do
		assert_equal "$name $(summarise "$CORPUS/formats/$name" "${encoding#compact}")" "$name $expected"
	done <<-EOF
		recorded/same.pftrace compact 20934 21833768490 45410570270 0 1448/2179169410/91237630 137/381046510/62650340
		recorded/odd.pftrace compact 17659 61682592280 73930078350 0 1141/2018895320/64298680 127/384657010/58495350
		recorded/k7.pftrace compact 22793 51447079355 88201599782 0 1752/5089846741/139846185 162/693758320/108964047
		recorded/pf-plain.pftrace plain 4347 81770288470 83716086610 0 407/650045050/83719830 16/19944560/18410590
		public/android13-compact.pftrace.zst compact 60614 157479547211904 157481465920686 0 6771/1304203667/14994995 1280/431837564/23904988
		public/android-4.19-wakeup-only.pftrace.zst plain 35877 1986338843772 2002122061422 0 8580/1373133368/6130416 1030/202591860/4651302
		big/big.pftrace.zst compact 1371572 31255767030 613052191420 0 469919/1130316962940/1726835700 405717/1063696755250/5680222020
	EOF
	ks-dump --format jsonl "$CORPUS/formats/public/android-print-only.pftrace.zst" >markers
	assert_equal "$(jq -sc '[(map(.event) | unique), length, .[0].ts, .[-1].ts]' markers)" \
		'[["print"],6246,578089983483139,578098592792225]'
	assert_error 'has no ftrace events' ks-read "$CORPUS/formats/public/android-no-ftrace.pftrace.zst"
}

@test "Perfetto and trace-cmd give the same longest wait for the same activity" {
	require_corpus
	local from_dat from_perfetto
	find_longest() {
		list_waits "$CORPUS/formats/recorded/$1" |
			awk '$3 - $4 >= 28829349820 && $3 <= 29665113960' | sort -k 4n | tail -n 1
	}
	read -ra from_dat < <(find_longest same.dat)
	read -ra from_perfetto < <(find_longest same.pftrace)
	assert_equal "${from_dat[3]}" 43731010
	assert_equal "${from_perfetto[*]:0:2}" "${from_dat[*]:0:2}"
	# Each recorder reads the clock itself, some microseconds apart.
	[ $(((from_perfetto[3] - from_dat[3]) ** 2)) -lt $((20000 ** 2)) ]
}

@test "generic and self-described events get their names and fields" {
	local first='select(.event == "sched_stat_runtime") | [.system, .fields]'
	assert_equal "$(query "$TRACES/pf-generic-old.pftrace" "$first" | tr ' ' '\n' | grep -c '^\["sched",{"comm":.*"vruntime":')" 433
	query "$TRACES/pf-monoraw-generic.pftrace" "$first" |
		grep -F '["sched",{"comm":"rcu_preempt","pid":15,"runtime":42279,"vruntime":34942518177}]' >/dev/null
	ks-info "$TRACES/pf-monoraw-generic.pftrace" | grep -E '^ +0 +top +mono_raw +ns '
}

@test "known events have the kernel's names and values, and others their numbers" {
	make_trace 'make_bundle(0,
		make_event(1, 7, 24, f1=3), make_event(2, 7, 36, f1=5, f2="eth0"),
		make_event(3, 7, 45, f1=0x10310, f2=2048, f3=8, f4=4096, f5="W", f6="dd", f7=""),
		make_event(4, 7, 553, f1=0xffff800000001000, f2=4), make_event(5, 7, 552, f1=3),
		make_event(6, 7, 377, f1=22, f2=-1), make_event(7, 7, 3, f2="B|7|draw\n"),
		make_event(8, 7, 9999, f1=-4, f3="text"))' >trace
	ks-dump trace | sed -E 's/^[^:]*: //; s/: +/: /' >actual
	diff - actual <<-EOF
		softirq_entry: vec=3 [action=NET_RX]
		irq_handler_entry: irq=5 name=eth0
		block_rq_issue: 259,16 W 4096 () 2048 + 8 [dd]
		hrtimer_expire_entry: hrtimer=0xffff800000001000 now=4
		hrtimer_cancel: hrtimer_index=3
		kvm_exit: esr_ec=22 ret=-1
		print: tracing_mark_write: B|7|draw
		event_9999: field_1=-4 field_3=text
	EOF
}

@test "a compact switch's previous task and a waker are unknown at the start and after loss" {
	make_trace 'make_bundle(0, make_compact([(20, 0, 5, "a"), (40, 1, 6, "b")], [(10, 5, "a", 0), (30, 6, "b", 0)])),
		make_bundle(0, encode(f3=1), make_compact([(60, 0, 7, "c"), (70, 1, 0, "swapper")], [(55, 7, "c", 0)]))' >trace
	assert_equal "$(query trace 'select(.system == "sched") | [.ts, .pid, .fields.prev_pid]')" \
		'[10,-1,null] [20,-1,-1] [30,5,null] [40,5,5] [55,-1,null] [60,-1,-1] [70,7,7]'
	assert_equal "$(list_gaps trace)" '["lost_begin",0,40] ["lost",0,55]'
	assert_equal "$(list_waits trace | paste -sd ,)" 'wakeup_latency 5 20 10,wakeup_latency 6 40 10,wakeup_latency 7 60 5'
	ks-info trace | grep -E 'lacks +some wakers; interrupt flags'
}

@test "an ordinary event tells the current task, except during a context switch" {
	# Task 4 is on the CPU at first, and still records an event at 21. Thread 6 becomes 5 by an exec.
	make_trace 'make_bundle(0, make_event(10, 4, 24, f1=1), make_event(21, 4, 24, f1=1),
		make_event(36, 5, 237, f1="/bin/x", f2=5, f3=6),
		make_compact([(20, 1, 5, "a"), (30, 1, 6, "b"), (40, 1, 0, "swapper")]))' >trace
	assert_equal "$(query trace '.fields.prev_pid // empty')" '4 5 5'
}

@test "without all switches, no waker or previous task is inferred" {
	make_trace 'make_bundle(0, make_event(10, 4, 24, f1=1), make_compact([], [(20, 5, "a", 0)]))' >trace
	assert_equal "$(query trace .pid)" '4 -1'
	make_trace 'make_packet(1, f33=encode(f2=encode(f1=encode(f100=encode(f35=5))))),
		make_bundle(0, make_compact([(10, 1, 6, "b"), (30, 0, 5, "a")], [(20, 5, "a", 0)]))' >trace
	assert_equal "$(query trace .pid)" '-1 -1 -1'
	assert_error "only some tasks' events were recorded.*tids_to_trace" ks-sched trace
}

@test "a rename on any CPU reaches the next compact switch" {
	make_trace 'make_bundle(0, make_compact([(10, 1, 5, "old"), (30, 1, 0, "swapper")])),
		make_bundle(1, make_event(20, 4, 236, f1=5, f2="old", f3="new"))' >trace
	assert_equal "$(query trace 'select(.ts == 30) | .fields.prev_comm')" '"new"'
}

@test "a CPU that returns from being offline gives its stopper no wait" {
	make_trace 'make_bundle(1, make_compact([(10, 1, 21, "migration/1", 0), (900, 0, 5, "a"),
		(950, 1, 21, "migration/1", 0)]))' >trace
	assert_equal "$(query trace '.fields.prev_pid')" '-1 0 5'
	assert_equal "$(list_waits trace)" ''
}

@test "the preempted state is decoded by the kernel's release, or without one by its values" {
	local release state
	for release in 3.18.71:1024 4.4.223:2048 4.9.270:4096 5.10.107:256 :2048 :4096 :256; do
		state=${release#*:}
		# Task 6 sleeps in state S, which must give no wait.
		make_trace "make_system_info('${release%:*}'), make_bundle(0, make_compact([(10, 0, 5, 'a'),
			(20, $state, 6, 'b'), (50, 1, 5, 'a'), (60, 1, 6, 'b')]))" >trace
		assert_equal "$release $(list_waits trace)" "$release preempt_latency 5 50 30"
	done
}

@test "process trees name tasks that never switch" {
	make_trace 'make_packet(3, f2=encode(f1=encode(f1=7, f3="/usr/bin/server"), f2=encode(f1=8, f2="pool", f3=7))),
		make_bundle(0, make_event(1, 7, 24, f1=1), make_event(2, 8, 24, f1=1))' >trace
	assert_equal "$(query trace .comm)" '"server" "pool"'
}

@test "zstd and zlib packets give the same entries as plain ones" {
	local method
	ks-dump "$TRACES/pf-lost.pftrace" >expected
	for method in zlib zstd; do
		make_trace "compress_$method(b''.join(read_packets('$TRACES/pf-lost.pftrace')))" >trace
		ks-dump trace | cmp - expected
	done
}

@test "kernel overruns and a wrapped ring buffer are gaps" {
	# 13 bundles have lost_events, and 3 CPUs end with unread events.
	assert_equal "$(summarise "$TRACES/pf-lost.pftrace" | cut -d ' ' -f 1-4)" '7609 89820966770 101810748480 16'
	assert_equal "$(query "$TRACES/pf-lost.pftrace" 'select(.event == "lost" and .ts < 101810748480) | 1' | wc -w)" 13
	ks-info --check "$TRACES/pf-lost.pftrace" >findings || true
	assert_equal "$(grep -oE '[0-9]+ events overwritten' findings | awk '{ sum += $1 } END { print sum }')" 1524
	assert_equal "$(summarise "$TRACES/pf-ring-wrapped.pftrace" | cut -d ' ' -f 1-4)" '293 130457386480 130786596790 4'
	assert_equal "$(query "$TRACES/pf-ring-wrapped.pftrace" 'select(.event == "lost_begin") | .ts')" \
		'130457386480 130457386480 130457386480 130457386480'
}

@test "a dropped packet is a gap on every CPU of its sequence, except at the start" {
	make_trace 'make_bundle(0, make_event(10, 1, 24), f42=1), make_bundle(1, make_event(11, 2, 24)),
		make_bundle(0, make_event(30, 1, 24), f42=1), make_bundle(1, make_event(31, 2, 24))' >trace
	assert_equal "$(list_gaps trace)" '["lost_begin",0,10] ["lost_begin",1,11] ["lost",0,30] ["lost",1,31]'
}

@test "an old recorder's wrapped ring buffer is found from the service's statistics" {
	make_trace 'make_bundle(0, make_event(10, 1, 24)), make_bundle(1, make_event(50, 2, 24)),
		make_packet(1, f35=encode(f1=encode(f3=9)))' >trace
	assert_equal "$(list_gaps trace)" '["lost_begin",0,10] ["lost",0,10] ["lost_begin",1,10] ["lost",1,50]'
}

@test "a recording that is truncated between two packets ends in a gap on every CPU" {
	make_trace "*list(read_packets('$TRACES/pf-generic-old.pftrace'))[:30]" >trace
	assert_equal "$(query trace 'select(.event == "lost") | .cpu')" '0 1 2 3'
}

@test "concurrent sequences are streams, and consecutive ones share a stream" {
	make_trace 'make_bundle(0, make_compact([(10, 1, 5, "a"), (20, 1, 0, "swapper")])),
		make_bundle(0, make_event(15, 5, 13, f1=1, f2=0), sequence=3),
		make_bundle(0, make_compact([(80, 0, 5, "a")], [(70, 5, "a", 0)]), sequence=4)' >trace
	assert_equal "$(query trace '[.ts, .stream, .event]')" \
		'[10,0,"sched_switch"] [15,1,"cpu_idle"] [20,0,"sched_switch"] [20,0,"lost_begin"] [70,0,"lost"] [70,0,"sched_waking"] [80,0,"sched_switch"]'
	ks-read --buffer sequence3 trace >selected
	assert_equal "$(query selected .event)" '"cpu_idle"'
	assert_error "no buffer 'x'; it has top, sequence3" ks-read --buffer x trace
}

@test "an export gives the same waits as its source" {
	local name
	for name in sched-basic.dat lost-events.dat lost-overwrite.dat multi-buffer.dat \
		sched-switch-wakeup.dat sched-switch-only.dat thread-exec-6.12rt.dat filtered-pid.dat \
		kvm-host.dat arch-armhf-lost.dat pf-lost.pftrace pf-ring-wrapped.pftrace; do
		list_waits "$TRACES/$name" >expected
		[ -s expected ]
		ks-export "$TRACES/$name" >export.pftrace
		list_waits export.pftrace | diff --label "$name" -q expected -
	done
	list_waits --start wakeup "$TRACES/sched-basic.dat" >expected
	ks-sched "$TRACES/sched-basic.dat" | ks-export | list_waits --start wakeup | diff expected -
}

@test "an export has the same gaps and scheduler events as its source" {
	local name filter='select(.event | test("^(lost|sched_)")) | [.ts, .cpu, .event]'
	for name in lost-events sched-switch-wakeup thread-exec-6.12rt; do
		ks-export "$TRACES/$name.dat" >export.pftrace
		assert_equal "$(query export.pftrace "$filter")" "$(query "$TRACES/$name.dat" "$filter")"
	done
}

@test "an export of some of the switches gives no waits" {
	ks-filter --event sched_switch --where 'next_pid > 100' "$TRACES/sched-basic.dat" | ks-export >export.pftrace
	assert_error 'no sched_switch' ks-sched export.pftrace
}

@test "a truncated trace is refused with the offset, and salvage keeps what precedes it" {
	local offset
	make_trace '*simulate_ping_pong(8)' >whole
	offset=$(make_trace '*simulate_ping_pong(6)' | wc -c)
	head -c $((offset + 100)) whole >trace
	assert_error "truncated packet at byte $offset: .*--salvage" ks-read trace
	ks-read --salvage trace >salvaged 2>notes
	grep -F "salvaged 6 bundles; marked as loss: 1 damaged or missing regions, holding 100 of" notes
	assert_equal "$(query salvaged 'select(.event == "lost") | .cpu' | tr ' ' '\n' | sort | xargs)" '0 1 2 3'
	# The last two bundles are concurrent with the gaps of CPUs 2 and 3.
	assert_equal "$(list_waits salvaged | wc -l)" 400
}

@test "damage is refused with the offset, and salvage continues after it" {
	local first='make_bundle(0, make_event(10, 1, 24))' last='make_bundle(0, make_event(30, 1, 24))'
	local offset damage message
	offset=$(make_trace "$first" | wc -c)
	while IFS='|' read -r damage message; do
		make_trace "$first, $damage, $last" >trace
		assert_error "${message/@/at byte $offset}.*--salvage" ks-read trace
		ks-read --salvage trace >salvaged 2>notes
		assert_equal "$(query salvaged '[.event, .ts]')" \
			'["softirq_entry",10] ["lost_begin",10] ["lost",30] ["softirq_entry",30]'
	done <<-'EOF'
		b"garbage"|no Perfetto packet starts @
		encode(f1=b"\x0f")|malformed packet @
		encode(f1=encode(f50=b"not zlib"))|corrupt zlib data in the packet @
		encode(f1=encode(f133=b"not zstd"))|corrupt zstd data in the packet @
		compress_zlib(b"garbage")|within the compressed packet @
		compress_zlib(compress_zlib(b""))|within the compressed packet @
		compress_zlib(bytes(33 << 20))|@ decompresses to more than the limit
		make_bundle(16384)|bundle @: CPU 16384 must be below
		make_bundle(0, encode(f99=bytes(4 << 20)))|bundle @: .* exceed the limit of 4194304
		make_bundle(0, encode(f2=encode(f2=1)))|bundle @: an event's time is missing
		make_bundle(0, encode(f4=encode(f1=pack([20]))))|bundle @: compact_sched field 2 has 0 values for 1
		make_bundle(0, encode(f4=encode(f1="\x14", f2="a", f3="a", f4="a", f6="a")))|bundle @: .* name index exceeds
		make_bundle(0, make_event(20, 1, 3, f2="x" * 70000))|bundle @: a print event exceeds the limit
	EOF
}

@test "a trace without ftrace events, or of several machines, is refused" {
	make_trace 'make_system_info("6.1.0")' >trace
	assert_error 'Perfetto trace has no ftrace events; record the data source linux.ftrace' ks-stat trace
	make_trace 'make_bundle(0, make_event(1, 1, 24)), make_bundle(0, make_event(2, 1, 24), f98=1)' >trace
	assert_error 'several machines is not supported' ks-read trace
}

@test "text that starts with a newline is no Perfetto trace" {
	local text
	for text in '\nTRACE:\n# tracer: nop\n' '\n\n\tnotes\r\n' '\nTitle'; do
		printf '%b' "$text" >input
		ks-read input >stream 2>message || true
		run -1 grep -i 'packet\|ftrace events' message
	done
}

@test "-o replaces an earlier export, but no recorded trace" {
	cp "$TRACES/pf-lost.pftrace" recorded.pftrace
	assert_error 'will not overwrite a Perfetto recording' ks-export "$TRACES/cyc.dat" -o recorded.pftrace
	assert_error 'is both the input and the output' ks-export recorded.pftrace -o recorded.pftrace
	assert_error 'recorded.pftrace: ' ks-read recorded.pftrace -o recorded.pftrace
	cmp recorded.pftrace "$TRACES/pf-lost.pftrace"
	ks-export "$TRACES/sched-basic.dat" -o export.pftrace
	ks-export recorded.pftrace -o export.pftrace
	ks-export recorded.pftrace | cmp - export.pftrace
}

@test "memory does not grow with the number of bundles" {
	require_plain_build
	make_trace '*simulate_ping_pong(500)' >small
	make_trace '*simulate_ping_pong(5000)' >large
	assert_equal "$(ks-stat --waits --by source --format jsonl large | jq -c '[.count, .min, .max]')" '[500000,300,300]'
	[ "$(measure_peak_kib ks-info large)" -lt $(($(measure_peak_kib ks-info small) + 2048)) ]
}
