#!/usr/bin/env bats
# ks-stat: its numbers, against jq over the same entries.
load setup
load stat

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for name in why-blocked sched-basic lost-overwrite boot-a boot-b; do
		ks-read "$TRACES/$name.dat" | ks-sched -o "$name.rec" 2>/dev/null
	done
}

DATA=$BATS_FILE_TMPDIR
BLOCKED=$DATA/why-blocked.rec

@test "the latency table has each task's exact count, extremes, sum and mean" {
	ks-dump --format jsonl "$DATA/sched-basic.rec" | jq -sc 'map(select(.event | endswith("_latency"))) |
		group_by([.pid, .event])[] | map(.fields.duration) as $d |
		[.[0].pid, .[0].event, length, ($d | min, max, add, (add / length | floor)),
		 (map(select(.fields.duration == ($d | max)))[0].ts)]' | sort >expected
	query_rows '[.pid, .event, .count, .min, .max, .sum, .mean, .max_ts]' "$DATA/sched-basic.rec" | sort | diff - expected
	[ "$(wc -l <expected)" -gt 20 ]
}

@test "the table puts the worst first, fits 100 columns before its notes, and names what started the waits" {
	ks-stat "$BLOCKED" >table
	sed -n 2p table | grep -Eq '^victim +194 +wakeup .* 39\.474 ms +15\.479660330$'
	[ "$(sed -E 's/ +(NOTES|1 uncertain)$//' table | wc -L)" -le 100 ]
	grep -q '^858 waits' table
	grep -q 'start at sched_waking' table
	query_rows .max "$BLOCKED" | sort -crn
}

@test "with --start wakeup the mean is that of trace-cmd report -w" {
	ks-read "$TRACES/sched-switch-wakeup.dat" | ks-sched --start wakeup -o waits.rec
	assert_equal "$(query_rows 'select(.event == "wakeup_latency") | [.mean, .starts]' --waits --by event waits.rec)" \
		'[72380,"sched_wakeup"]'
}

@test "the mean is that of trace-cmd report -w on a 32-bit vendor kernel" {
	require_corpus
	ks-read "$CORPUS/public/arm32-exynos-hmp-v6.dat" | ks-sched --start wakeup -o waits.rec
	assert_equal "$(query_rows 'select(.event == "wakeup_latency") | .mean' --waits --by event waits.rec)" 107951
}

@test "without ks-sched it counts events by kind, as trace-cmd lists them" {
	trace-cmd report -N "$TRACES/sched-basic.dat" | grep -oP '\d: \K\w+(?=:)' | sort | uniq -c |
		awk '{ print $2, $1 }' >expected
	ks-read "$TRACES/sched-basic.dat" | ks-stat --format jsonl | jq -r '"\(.event) \(.count)"' | sort |
		diff - expected
}

@test "it groups by stream, CPU, pid and fields of every kind" {
	ks-read "$TRACES/multi-buffer.dat" -o multi.rec
	ks-read "$TRACES/large-dataloc.dat" -o dataloc.rec
	assert_groups() {
		ks-dump --format jsonl "$1" | jq -sc "map($4 | select(all(. != null))) | group_by(.)[] | .[0] + [length]" |
			sort >expected
		[ -s expected ]
		query_rows "$3 + [.count]" --by "$2" "$1" | sort | diff - expected
	}
	assert_groups multi.rec stream,cpu '[.stream, .cpu]' '[.stream, .cpu]'
	assert_groups multi.rec pid '[.pid]' '[.pid]'
	assert_groups multi.rec next_comm,prev_state '[.next_comm, .prev_state]' '[.fields.next_comm, .fields.prev_state]'
	assert_groups multi.rec fields.pid '[.["fields.pid"]]' '[.fields.pid]'
	assert_groups dataloc.rec dst '[.dst]' '[.fields.dst]'
}

@test "negative values, fractional means and sums past 64 bits are exact" {
	assert_equal "$(pack_values -5 2 2 | query_rows '[.min, .mean, .p50, .max, .max_ts, .sum]' --field v)" '[-5,-0.333333,2,2,2,-1]'
	pack_values 9223372036854775807 9223372036854775807 9223372036854775806 | ks-stat --field v --format jsonl >row
	grep -q '"sum":27670116110564327420' row
	grep -q '"mean":9223372036854775806.666667' row
}

@test "a renamed task is one row, and a reused pid or shared name is not" {
	ks-pack <<-'END' | ks-sched -o waits.rec
		{"ts":10,"event":"sched_waking","fields":{"pid":7,"comm":"sh"}}
		{"ts":11,"event":"sched_switch","fields":{"prev_pid":0,"next_pid":7,"next_comm":"sh"}}
		{"ts":20,"event":"sched_switch","fields":{"prev_pid":7,"prev_comm":"a b:c","next_pid":0}}
		{"ts":30,"event":"sched_waking","fields":{"pid":7,"comm":"worker"}}
		{"ts":33,"event":"sched_switch","fields":{"prev_pid":0,"next_pid":7,"next_comm":"worker"}}
		{"ts":35,"event":"sched_waking","fields":{"pid":8,"comm":"worker"}}
		{"ts":40,"event":"sched_switch","fields":{"prev_pid":7,"prev_comm":"worker","prev_state":"X","next_pid":8,"next_comm":"worker"}}
		{"ts":50,"event":"sched_wakeup_new","fields":{"pid":7,"comm":"new\u001b[2J"}}
		{"ts":57,"event":"sched_switch","fields":{"prev_pid":8,"prev_comm":"worker","next_pid":7,"next_comm":"new\u001b[2J"}}
	END
	assert_equal "$(query_rows '[.comm, .pid, .count, .sum]' waits.rec | paste -s)" \
		"$(printf '%s\t%s\t%s' '["new\u001b[2J",7,1,7]' '["worker",8,1,5]' '["worker",7,2,4]')"
	assert_equal "$(query_rows 'select(.comm == "worker") | .sum' --waits --by comm waits.rec)" 8
	ks-stat waits.rec | grep -E '^new\\x1b\[2J +7#2 '
}

@test "a row has the task's name at its longest wait, which --comm then selects" {
	ks-dump --format jsonl "$BLOCKED" | jq -sc 'map(select(.event == "wakeup_latency")) | group_by(.pid)[] |
		sort_by(-.fields.duration, .ts)[0] | [.pid, .fields.comm]' | sort >expected
	query_rows 'select(.event == "wakeup_latency" and .max > (.open_max // 0)) | [.pid, .comm]' "$BLOCKED" |
		sort | comm -23 - expected | diff - /dev/null
	assert_equal "$(query_rows 'select(.pid == 199 and .event == "wakeup_latency") | [.comm, .max_ts]' "$BLOCKED")" \
		'["session",14642829257]'
	assert_equal "$(ks-filter --comm session --pid 199 "$BLOCKED" | query_rows .max_ts --top 1)" 14642829257
}

@test "after ks-sched, entries are grouped by the recorded pid" {
	local key
	ks-read "$TRACES/bio-a.dat" -o plain.rec
	ks-sched plain.rec -o waits.rec
	for key in pid comm task; do
		query_rows 'select(.event | IN("sched_switch", "kernel_stack")) | [.pid, .event, .count]' \
			--by "$key,event" plain.rec | sort >expected
		query_rows 'select(.event | IN("sched_switch", "kernel_stack")) | [.pid, .event, .count]' \
			--by "$key,event" waits.rec | sort | diff - expected
	done
	assert_equal "$(query_rows 'select(.pid == 180 and .event == "kernel_stack") | .count' --by pid,event waits.rec)" 258
}

@test "a field that is text in some events is refused by name" {
	ks-pack -o mixed.rec <<-'END'
		{"ts":1,"event":"fast","fields":{"v":1}}
		{"ts":2,"event":"slow","fields":{"v":5.5}}
	END
	assert_error "'v' is text in user/slow" ks-stat --field v --fail-if 'max > 5' mixed.rec
	assert_error "'v' is text in user/e" ks-stat --field v <(pack_values 1) <(pack_values 5.5)
	assert_error "'v' is an array in user/e" ks-stat --field v <(pack_values '[9]') <(pack_values 1)
	assert_equal "$(ks-filter --event fast mixed.rec | query_rows .max --field v)" 1
	assert_equal "$(ks-filter --hide --event fast mixed.rec | query_rows .max --field v)" 1
}

@test "durations of runs and of waits are never pooled, nor are open or discarded waits samples" {
	assert_equal "$(ks-stat --field duration --by source --format jsonl "$DATA/lost-overwrite.rec" |
		jq -c 'select(.event != "run") | [.event, .count, .sum, .max]' | paste -s)" \
		"$(printf '%s\t%s' '["preempt_latency",72,17136487,7225869]' '["wakeup_latency",289,30781089,4074067]')"
	ks-dump --format jsonl "$DATA/lost-overwrite.rec" | grep -c '"event":"discarded"' >expected
	query_rows .discarded "$DATA/lost-overwrite.rec" | jq -s add | diff - expected
}

@test "hidden entries and marks do not inflate counts, and loss is stated" {
	ks-read "$TRACES/lost-overwrite.dat" -o lost.rec
	assert_equal "$(query_rows .count --by source lost.rec)" 2602
	ks-stat lost.rec | grep 'lost, in 2 gaps'
	assert_equal "$(ks-read "$TRACES/sched-basic.dat" | ks-filter --hide --event sched_switch | query_rows .count)" 1007
}

@test "--sort and --top order and cut the rows" {
	query_rows '[.count, .p50, .pid]' "$BLOCKED" >all
	[ "$(wc -l <all)" -gt 3 ]
	assert_equal "$(query_rows .count --sort count --top 3 "$BLOCKED")" "$(jq -s 'map(.[0]) | sort | reverse | .[:3][]' all)"
	assert_equal "$(query_rows .p50 --sort p50 "$BLOCKED")" "$(jq '.[1]' all | sort -rn)"
	assert_equal "$(query_rows .pid --sort pid "$BLOCKED")" "$(jq '.[2]' all | sort -n)"
	assert_equal "$(query_rows .cpu --by cpu --sort cpu "$BLOCKED" | xargs)" '0 1 2 3'
	query_rows '[.count, .p50, .pid]' --top all "$BLOCKED" | diff - all
	assert_error "neither a key" ks-stat --sort cpu "$BLOCKED"
}

@test "--hist counts by powers of two" {
	assert_equal "$(pack_values -3 0 1 2 3 8 15 | query_rows '[.low, .high, .count]' --field v --hist | paste -sd ' ')" \
		'[-3,-2,1] [-1,-1,0] [0,0,1] [1,1,1] [2,3,2] [4,7,0] [8,15,2]'
	assert_equal "$(query_rows 'select(.event == "wakeup_latency") | .count' --hist "$BLOCKED" | jq -s add)" 848
	LC_ALL=C ks-stat --hist "$BLOCKED" | grep -E '^33\.6 ms +67\.1 ms +1 +#$'
}

@test "a batch of waits gives one table, however it is ordered, merged or compressed" {
	local all=("$DATA"/{boot-a,boot-b,lost-overwrite}.rec) format
	for i in 0 1 2; do
		ks-filter --event '*_latency,open_wait,discarded' "${all[i]}" -o "$i.zst"
	done
	for format in table csv; do
		ks-stat --format "$format" "${all[@]}" >expected
		ks-stat --format "$format" 2.zst - <(cat 0.zst) <1.zst | diff - expected
		ks-merge 1.zst 2.zst | ks-stat --format "$format" - 0.zst | diff - expected
	done
	query_rows . "${all[0]}" >alone
	[ -s alone ]
	query_rows 'select(.source | endswith("boot-a.dat")) | del(.source)' "${all[@]}" | diff - alone
}

@test "a thousand inputs stay apart, in little memory" {
	require_plain_build
	local inputs
	ks-filter --comm victim --event '*_latency,open_wait,discarded' "$BLOCKED" -o one.zst
	mapfile -t inputs < <(seq 1000 | sed 's/.*/one.zst/')
	[ "$(measure_peak_kib ks-stat --format jsonl -o rows "${inputs[@]}")" -lt 32768 ]
	assert_equal "$(jq -r 'select(.max == 39473921) | .source' rows | sort -u | wc -l)" 1000
}

# assert_same_output COMMAND COMMAND: the two shell commands have equal output and exit status.
assert_same_output() {
	bash -c "$1; echo \$?" >expected
	bash -c "$2; echo \$?" | diff - expected
	[ "$(wc -l <expected)" -gt 2 ]
}

@test "waits are derived where the options need them, as by ks-sched" {
	local options
	cp "$TRACES"/{why-blocked,lost-overwrite}.dat .
	ks-read why-blocked.dat | ks-sched -o blocked.rec
	ks-read lost-overwrite.dat | ks-sched -o lost.rec
	assert_same_output 'ks-read why-blocked.dat | ks-stat' 'ks-stat why-blocked.dat'
	for options in --waits --hist '--sort p99' '--field duration --by cpu' "--fail-if 'max > 20ms'" \
		"--fail-if 'max > 1s'"; do
		assert_same_output "ks-stat $options $BLOCKED" "ks-stat $options why-blocked.dat"
		assert_same_output "ks-stat $options blocked.rec lost.rec" \
			"ks-read lost-overwrite.dat | ks-stat $options why-blocked.dat -"
	done
	assert_same_output 'ks-stat blocked.rec lost.rec' 'ks-stat blocked.rec lost-overwrite.dat'
	assert_error 'the first input has none' ks-stat lost-overwrite.dat "$BLOCKED"
	assert_error 'no sched_switch events' ks-stat --waits "$BLOCKED" <(pack_values 1)
	assert_error 'a filter has removed its waits' ks-stat --waits <(ks-filter --event run "$BLOCKED")
}

@test "a recorded field named duration is summarised without derived intervals" {
	ks-pack -o noise.rec <<-'END'
		{"ts":1,"event":"sched_switch","fields":{"prev_pid":0,"next_pid":7}}
		{"ts":2,"event":"noise","fields":{"duration":5}}
		{"ts":9,"event":"sched_switch","fields":{"prev_pid":7,"next_pid":0}}
	END
	assert_equal "$(query_rows '[.event, .max]' --field duration noise.rec)" '["noise",5]'
}

@test "a selector has the effect of ks-filter after ks-sched, also on budgets" {
	local selector options
	cp "$TRACES/why-blocked.dat" .
	for selector in '--comm victim' '--pid 194,199 --cpu 1' '--stream 0 --to 15.479' \
		'--from 15.441 --duration 200ms' "--where 'duration > 10us'" "--event '*_latency,open_wait,discarded'"; do
		for options in --waits "--fail-if 'max > 20ms'"; do
			assert_same_output "ks-filter $selector $BLOCKED | ks-stat $options" \
				"ks-stat $selector $options why-blocked.dat"
		done
	done
	assert_same_output "ks-filter --event run $BLOCKED | ks-stat --by cpu" 'ks-stat --event run --by cpu why-blocked.dat'
	assert_same_output 'ks-filter --cpu 1 why-blocked.dat | ks-stat' 'ks-stat --cpu 1 why-blocked.dat'
	assert_error 'removed the open waits' ks-stat --event wakeup_latency --fail-if 'max > 1s' why-blocked.dat
}

# pack_frames CLOCK DURATION...: a stream of the interval ks/frame, which no program knows, for pid 7.
pack_frames() {
	"$PYTHON" - "$@" <<-'END' | records pack
		import json, struct, sys
		clock, *durations = sys.argv[1:]
		text = ("name: frame\nID: 40\nformat:\n\tfield:s64 duration;\toffset:8;\tsize:8;\tsigned:1;\n"
		        "\tfield:char comm[8];\toffset:16;\tsize:8;\tsigned:0;\n")
		print(json.dumps({"type": "ksstream", "version": [1, 0],
		                  "formats": [{"id": -40, "system": "ks", "name": "frame", "text": text}],
		                  "machines": [{"formats": [0]}], "streams": [{"clock": clock}]}))
		for index, duration in enumerate(durations):
		    payload = struct.pack("<HHiq8s", 40, 0, 7, int(duration), b"render")
		    print(json.dumps([(index + 1) * 10**9, 0, 0, 7, -40, 255, {"hex": payload.hex()}]))
		print(json.dumps({"type": "end", "count": len(durations)}))
	END
}

@test "an interval of an unknown kind has percentiles, a histogram and a budget" {
	pack_frames mono {1..100}000000 >frames.rec
	assert_equal "$(query_rows '[.comm, .pid, .event, .count, .p50, .p99, .max]' frames.rec)" \
		'["render",7,"frame",100,50000000,99000000,100000000]'
	ks-stat frames.rec | grep -E '^render +7 +ks/frame +100 .* 99\.0 ms .* 100\.000 ms '
	assert_equal "$(query_rows '[.low, .count]' --hist frames.rec | tail -n 1)" '[67108864,33]'
	ks-stat --fail-if 'p99 > 99ms' frames.rec
	run -1 ks-stat --fail-if 'p99 > 98ms' frames.rec
	[[ $output == *'render (7), frame: p99 > 98ms: it is 99.000 ms'* ]]
	run -1 ks-stat --fail-if 'max > 5ms' <(pack_frames uptime 1000)
	[[ $output == *'the clock is coarse'* ]]
}

@test "other intervals take precedence over waits, unless --waits is given" {
	ks-merge "$BLOCKED" <(pack_frames local 1000) -o both.rec
	assert_equal "$(query_rows .event both.rec)" '"frame"'
	assert_equal "$(query_rows .event --waits both.rec | sort -u | xargs)" 'preempt_latency wakeup_latency'
	assert_error 'no other intervals' ks-stat --fail-if 'max > 1s' both.rec "$BLOCKED"
}

@test "enumerations and kernel addresses are grouped by the names that trace-cmd prints" {
	assert_names() {
		trace-cmd report -N "$TRACES/$1.dat" | grep -oP "$4" | sort | uniq -c | awk '{ print $2, $1 }' >expected
		[ -s expected ]
		query_rows "select(.$3 | numbers) | \"\(.$3_name) \(.count)\"" --event "$2" --by "$3" "$TRACES/$1.dat" |
			tr -d '"' | sort | diff - expected
		ks-stat --event "$2" --by "$3" "$TRACES/$1.dat" | awk 'NR > 1 { print $1, $2 }' | sort | diff - expected
	}
	assert_names kvm-host kvm_exit exit_reason 'kvm_exit: .*?reason \K\S+'
	assert_names why-blocked softirq_entry vec 'softirq_entry: .*action=\K\w+'
	assert_names marker-names print ip ' print: +\K\w+'
	assert_equal "$(ks-stat --event softirq_entry --where 'vec == 1' --by vec --format csv "$BLOCKED" | cut -d, -f1,2 | xargs)" \
		'vec,vec_name 1,TIMER'
}

@test "a misspelt field, key or condition is an error" {
	assert_error "nearest name is 'duration'" ks-stat --field duraton "$BLOCKED"
	assert_error "nearest name is 'task'" ks-stat --by tasks "$BLOCKED"
	assert_error 'not a number' ks-stat --field next_comm "$BLOCKED"
	assert_error 'no comparison' ks-stat --fail-if p99 "$BLOCKED"
	assert_error "'p9x' is not one of" ks-stat --fail-if 'p9x > 1' "$BLOCKED"
	assert_error 'its own --fail-if' ks-stat --fail-if 'p99 > 1ms || max > 2ms' "$BLOCKED"
	assert_error "'p100.1' is not one of" ks-stat --fail-if 'p100.1 > 1' "$BLOCKED"
	assert_error 'not a time' ks-stat --fail-if 'count > 1ms' "$BLOCKED"
}

@test "a payload too short for the field, or a truncated input, gives no report" {
	pack_values 1 2 | ks-filter --rows | records messages | sed -E '/^\[/ s/("hex": "[0-9a-f]{20})[0-9a-f]*/\1/' |
		records pack >short.rec
	assert_error "'v' lies outside" ks-stat --field v short.rec
	head -c -20 "$BLOCKED" >cut.rec
	assert_error 'cut.rec: ' ks-stat --format csv "$BLOCKED" cut.rec
	[ ! -s refused.out ]
}

@test "cycles are not shown as seconds" {
	ks-read "$TRACES/clock-x86-tsc.dat" | ks-stat --field next_pid >table
	grep -Eq ' [0-9]{10,} +[0-9]+$' table
}

@test "twenty thousand tasks fit in 64 MiB" {
	require_corpus
	require_plain_build
	ks-read "$CORPUS/big/cpus64.dat" | ks-sched -o waits.rec
	[ "$(measure_peak_kib ks-stat -o table waits.rec)" -lt 65536 ]
	[ "$(wc -l <table)" -gt 19590 ]
}

@test "more groups than the limit are refused" {
	require_corpus
	require_plain_build
	ks-read "$CORPUS/big/cpus64.dat" | ks-sched | ks-filter --event run -o runs.rec
	assert_error 'more than 2000000 groups' ks-stat --by pid,duration runs.rec{,,,,,,,,,}
}

@test "--by ip shows a symbol, or without one the address as trace-cmd does" {
	assert_equal "$(ks-stat --by ip "$TRACES/after-b.dat" | tail -n 1 | tr -s ' ')" 'tracing_mark_write 1400'
	assert_equal "$(ks-stat --by ip "$TRACES/boot-a.dat" | tail -n 1 | tr -s ' ')" '0xffffffff905c49bd 2'
}
