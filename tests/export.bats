#!/usr/bin/env bats
# ks-export, decoded by Google's protobuf library and compared with trace-cmd and known waits.
# shellcheck disable=SC2016 # jq's variables
load setup

# Exports standard input and decodes the result to ./rows.
export_rows() {
	ks-export | "$PYTHON" "$ROOT/tests/support/perfetto_rows.py" >rows
}

# query_rows KIND FILTER: the filter gets an array of the rows of that kind.
query_rows() { jq -rcs --arg kind "$1" "map(select(.row == \$kind)) | $2" rows; }

# "CPU TS EVENT TEXT" for each event, by trace-cmd.
list_reported_events() {
	trace-cmd report -N -t "$@" |
		sed -nE 's/.*-[0-9]+ +\[0*([0-9]+)\] +([0-9]+)\.([0-9]{9}): ([a-z0-9_]+): +/\1 \2\3 \4 /p'
}

# A stream on CPU 0, from lines of "TS PREV NEXT [STATE]".
pack_switches() {
	jq -cR 'split(" ") | map(tonumber) | {ts: .[0], cpu: 0, pid: .[1], event: "sched_switch", fields:
		{prev_pid: .[1], prev_comm: "t\(.[1])", next_pid: .[2], next_comm: "t\(.[2])", prev_state: (.[3] // 1)}}' |
		ks-pack
}

@test "every switch arrives with its time, CPU and tasks, from any architecture" {
	local name
	for name in sched-basic arch-s390x arch-armhf; do
		ks-read "$TRACES/$name.dat" | ks-sched | export_rows
		diff <(query_rows event '.[] | select(.event == "sched_switch" and .typed) | "\(.cpu) \(.ts) \(.pid) " + (.fields |
			"\(.prev_comm) \(.prev_pid) \(.prev_prio) \(.next_comm) \(.next_pid) \(.next_prio)")' | sort) \
			<(list_reported_events "$TRACES/$name.dat" | sed -nE 's/sched_switch prev_comm=(.*) prev_pid=([0-9]+) prev_prio=(.*) prev_state=.* next_comm=(.*) next_pid=(.*) next_prio=/\2 \1 \2 \3 \4 \5 /p' | sort)
	done
}

@test "states are written as Perfetto reads them without a kernel version" {
	# R, S, D, T, t, X, Z, P, I and R+, in Linux 6.1 and then in 4.4, where I is D with NOLOAD.
	printf '%s\n' '1 0 1 0' '2 1 2 0' '3 2 3 1' '4 3 4 2' '5 4 5 4' '6 5 6 8' '7 6 7 16' '8 7 8 32' \
		'9 8 9 64' '10 9 10 128' '11 10 11 256' | pack_switches | export_rows
	assert_equal "$(query_rows run 'map(.state)')" '[0,1,2,4,8,16,32,512,1026,2048]'
}

@test "no event is left out, and a waking is added only where none can have been recorded" {
	ks-read "$TRACES/why-blocked.dat" | export_rows
	diff <(query_rows event '.[] | "\(.cpu) \(.ts) \(.event)"' | sort) \
		<(list_reported_events "$TRACES/why-blocked.dat" | cut -d' ' -f1-3 |
			awk '{ print } /waking/ { seen = 1 } /wakeup_new/ || (/sched_wakeup/ && !seen) { print $1, $2, "sched_waking" }' | sort)
}

@test "where no wakings were recorded, the wake-ups replace them" {
	ks-read "$TRACES/sched-switch-wakeup.dat" | export_rows
	diff <(query_rows event '.[] | select(.event == "sched_waking" and .typed) | "\(.ts) \(.fields.pid) \(.fields.target_cpu)"' | sort) \
		<(list_reported_events "$TRACES/sched-switch-wakeup.dat" |
			sed -nE 's/[0-9]+ ([0-9]+) sched_wakeup .* pid=([0-9]+) .*target_cpu=0*([0-9]+)/\1 \2 \3/p' | sort)
}

@test "other events keep their numbers, signs, strings and arrays" {
	echo '{"ts":5,"cpu":3,"pid":7,"comm":"app","event":"step","fields":{"n":-3,"s":"x y","a":[1,-2]}}' |
		ks-pack | export_rows
	assert_equal "$(query_rows event '.[] | [.ts, .cpu, .pid, .event, .fields]')" '[5,3,7,"step",{"n":-3,"s":"x y","a":"[1,-2]"}]'
	assert_equal "$(query_rows thread 'map([.pid, .comm])')" '[[7,"app"]]'
}

@test "a field far longer than a packet arrives whole" {
	jq -nc '{ts: 1, cpu: 0, pid: 1, event: "big", fields: {s: ("x" * 60000)}} | ., ., ., ., ., .' | ks-pack | export_rows
	assert_equal "$(query_rows event 'map(.fields.s | length)')" '[60000,60000,60000,60000,60000,60000]'
}

@test "field values that repeat, collide in the memos or exceed their size arrive unchanged" {
	jq -nc 'range(2000) | {ts: ., cpu: 0, pid: 1, event: "step", fields:
		{n: (. % 100 - 50), s: ("ab" * 15 + "\(. % 90)")[. % 33:]}}' >input
	ks-pack <input | export_rows
	assert_equal "$(query_rows event '.[].fields')" "$(jq -c .fields input)"
}

@test "the waits are slices on their tasks' tracks" {
	ks-read "$TRACES/why-blocked.dat" | ks-sched | export_rows
	assert_equal "$(query_rows slice 'map(select(.name == "wakeup_latency") | .end - .ts) | [length, add]')" '[848,107451929]'
	assert_equal "$(query_rows slice 'map(select(.name == "preempt_latency") | .end - .ts) | [length, add]')" '[10,2019609]'
	assert_equal "$(query_rows slice '.[] | select(.args.duration == 39473921) | [.group, .track, .end]')" \
		'["Waits","victim 194",15479660330]'
}

@test "markers are instants, and bytes that are not UTF-8 do not corrupt the trace" {
	ks-read "$TRACES/marker-names.dat" | export_rows
	assert_equal "$(query_rows slice 'map(select(.group == "Markers")) | length')" \
		"$(trace-cmd report -N "$TRACES/marker-names.dat" | grep -ac ' print: ')"
	assert_equal "$(query_rows slice 'any(.name | contains("\ufffd"))')" true
	ks-read "$TRACES/boot-a.dat" | export_rows
	assert_equal "$(query_rows slice 'map(.name) | sort')" '["sync end","sync start"]'
}

@test "markers in the atrace syntax are left to Perfetto" {
	ks-read "$TRACES/boot-a.dat" -o like.rec
	jq -nc '("B|7|decode\n", "C|7|queue|-3\n", "E|7\n", "E", "Error\n", "B|x|y\n", "C|7|queue\n") |
		{ts: 1, cpu: 0, pid: 7, event: "print", fields: {buf: .}}' | ks-pack --like like.rec | export_rows
	assert_equal "$(query_rows event 'map(select(.typed).fields.buf)')" '["B|7|decode\n","C|7|queue|-3\n","E|7\n","E"]'
	assert_equal "$(query_rows slice 'map(.name)')" '["Error","B|x|y","C|7|queue"]'
}

@test "each gap is a slice, and no task is shown running during one" {
	ks-read "$TRACES/lost-events.dat" | ks-sched | export_rows
	diff <(query_rows slice '.[] | select(.group == "Lost events") | "\(.track) \(.end_args.count)"' | sort) \
		<(trace-cmd report -N "$TRACES/lost-events.dat" |
			sed -nE 's/^CPU:([0-9]+) \[([0-9]*) ?EVENTS DROPPED.*/CPU \1 \2/p' | sed 's/ $/ -1/' | sort)
	assert_equal "$(query_rows loss 'length > 0')" true
	assert_equal "$(jq -cs 'map(select(.row == "run")) as $runs | [.[] | select(.name == "lost") as $gap | $runs[] |
		select("CPU \(.cpu)" == $gap.track and .ts < $gap.end and .end > $gap.ts).comm] | unique' rows)" '["[unknown]"]'
	assert_equal "$(query_rows slice 'map(select(.name == "discarded") | has("end")) | unique')" '[false]'
}

@test "between switches that do not match, the task is unknown" {
	printf '%s\n' '10 0 1' '20 1 2' '50 3 1' '60 1 0' | pack_switches | export_rows
	assert_equal "$(query_rows run 'map([.ts, .end, .comm] | select(.[0] < .[1]))')" '[[10,20,"t1"],[20,50,"[unknown]"],[50,60,"t1"]]'
}

@test "a thread that takes its leader's pid in exec stays known" {
	load scenario
	scenario <<-EOF | export_rows
		10 0 0 sched_switch R 8
		20 0 7 sched_process_exec pid=7 old_pid=8
		30 0 7 sched_switch S 0
	EOF
	assert_equal "$(query_rows run 'map([.ts, .end, .pid])')" '[[10000,20000,8],[20000,30000,7]]'
}

@test "runs agree with ks-sched's, also around gaps" {
	local name
	for name in sched-basic multi-buffer lost-events; do
		ks-read "$TRACES/$name.dat" | ks-sched -o in.rec
		export_rows <in.rec
		ks-filter --event ks/run in.rec | ks-dump --format jsonl |
			jq -r 'select(.fields.partial == 0) | "\(.cpu) \(.pid) \(.ts - .fields.duration) \(.ts)"' | sort >expected
		[ -s expected ]
		assert_equal "$(query_rows run '.[] | "\(.cpu) \(.pid) \(.ts) \(.end)"' | sort | comm -13 - expected)" ""
	done
}

@test "switches that two buffers recorded are drawn once" {
	ks-read "$TRACES/instance-clocks.dat" 2>/dev/null |
		ks-calib --stream 1,2 --hz 1GHz | export_rows
	assert_equal "$(query_rows run 'map(select(.comm == "[unknown]")) | length')" 0
	assert_equal "$(query_rows event 'map(select(.event == "sched_switch")) | length')" \
		"$(trace-cmd report -N "$TRACES/instance-clocks.dat" | grep -c ' sched_switch: ')"
}

@test "two machines with the same pids stay apart, on the calibrated timeline" {
	ks-read "$TRACES/sched-basic.dat" -o a.rec
	ks-calib --offset 300 a.rec | ks-merge a.rec - | ks-sched | export_rows
	query_rows run '.[] | select(.machine == 0) | "\(.cpu) \(.pid) \(.ts + 300) \(.end + 300)"' | sort >first
	[ -s first ]
	query_rows run '.[] | select(.machine == 1) | "\(.cpu) \(.pid) \(.ts) \(.end)"' | sort | diff first -
	assert_equal "$(query_rows slice 'map(select(.name == "wakeup_latency")) | group_by(.machine, .group) | map(length)')" '[545,545]'
}

@test "hidden events are left out, but the CPU tracks stay whole" {
	ks-read "$TRACES/sched-basic.dat" -o in.rec
	export_rows <in.rec
	query_rows run . >whole
	ks-filter --hide --event sched_migrate_task in.rec | export_rows
	query_rows run . | cmp - whole
	assert_equal "$(query_rows event 'map(select(.typed | not).event) | unique')" '["sched_migrate_task"]'
}

@test "once a filter has removed switches, the runs come from ks-sched and not from what is left" {
	ks-read "$TRACES/why-blocked.dat" | ks-sched | ks-filter --pid 195 | export_rows 2>note
	grep -q 'no CPU tracks' note
	assert_equal "$(query_rows run length)" 0
	# The hog spins for 40 ms.
	assert_equal "$(query_rows slice 'map(select(.name == "run")) | max_by(.end - .ts) | [.track, ((.end - .ts) / 1e6 | round)]')" '["hog 195",40]'
}

@test "an empty trace is still a Perfetto trace" {
	ks-read "$TRACES/empty.dat" | ks-export | protoc --decode_raw >packets
	assert_equal "$(head -1 packets)" '1 {'
}

@test "what Perfetto cannot show is refused, with advice" {
	ks-read "$TRACES/clock-x86-tsc.dat" -o cycles.rec
	assert_error 'counts cycles.*ks-calib --hz' ks-export cycles.rec
	ks-read "$TRACES/sched-basic.dat" | ks-calib --offset -1h -o early.rec
	assert_error 'before 0.*ks-calib --offset' ks-export early.rec
	assert_equal "$(cat refused.out)" ""
	echo '{"ts":1,"cpu":1024,"pid":1,"event":"e"}' | ks-pack -o wide.rec
	assert_error 'CPU 1024.*ks-filter --cpu' ks-export wide.rec
}

@test "memory does not grow with the number of events" {
	require_plain_build
	require_corpus
	(($(measure_peak_kib ks-export <(ks-read "$CORPUS/big/big-mixed.dat")) < 32768))
}

@test "cycles are refused, also where the file labels them as nanoseconds" {
	ks-read "$TRACES/pair-x86-tsc.dat" -o t.rec
	assert_error 'Perfetto takes nanoseconds' ks-export t.rec
	assert_error 'is a time, but this clock counts' ks-filter --from +1ms t.rec
}

@test "a renamed task has its last name on its track and its thread" {
	# Pid 1 is renamed after its only wait, and pid 2 after its last switch.
	ks-pack <<-'LINES' | ks-sched | export_rows
		{"ts":10,"pid":0,"event":"sched_waking","fields":{"pid":1,"comm":"sh"}}
		{"ts":20,"pid":0,"event":"sched_switch","fields":{"next_pid":1}}
		{"ts":30,"pid":1,"event":"sched_switch","fields":{"prev_comm":"ls","next_pid":2,"next_comm":"main"}}
		{"ts":40,"pid":2,"event":"task_rename","fields":{"pid":2,"newcomm":"worker"}}
	LINES
	assert_equal "$(query_rows slice 'map(select(.name == "wakeup_latency").track)')" '["ls 1"]'
	assert_equal "$(query_rows thread 'map([.pid, .comm])')" '[[2,"worker"]]'
}

@test "a wrapped CPU runs an unknown task until its data start" {
	ks-read "$TRACES/fewer-than-read.dat" | export_rows
	assert_equal "$(query_rows run 'map(select(.cpu == 0 and .ts < .end) | [.ts, .end, .comm])')" '[[1000000000,1900000000,"[unknown]"]]'
	assert_equal "$(query_rows slice 'map([.track, .ts, .end])')" '[["CPU 0",1000000000,1900000000]]'
}

@test "a CPU whose events were all lost runs an unknown task" {
	ks-pack <<-'LINES' | export_rows
		{"ts":10,"cpu":1,"event":"ks/lost_begin"}
		{"ts":10,"pid":0,"event":"sched_switch","fields":{"next_pid":1}}
		{"ts":30,"cpu":1,"event":"ks/lost"}
	LINES
	assert_equal "$(query_rows event 'map(select(.cpu == 1) | [.ts, .fields.next_comm])')" '[[10,"[unknown]"]]'
}

@test "after ks-sched, events keep their recorded pids" {
	ks-read "$TRACES/bio-a.dat" | ks-sched | export_rows
	assert_equal "$(query_rows event 'map(select(.event == "kernel_stack" and .pid == 180)) | length')" 258
}

@test "a wait that began before the data is a slice from their start" {
	ks-read --from 15.441s --to 15.501s "$TRACES/why-blocked.dat" | ks-sched | export_rows
	assert_equal "$(query_rows slice 'map(select(.track == "victim 194" and .args.initial == 1) | [.name, .ts, .end])')" \
		'[["open_wait",15441000000,15479660330]]'
}

@test "selector options give the result of ks-filter, after ks-sched if they name waits" {
	ks-read "$TRACES/why-blocked.dat" -o in.rec
	ks-export --from 15.44 --duration 50ms in.rec | cmp - <(ks-filter --from 15.44s --to 15.49s in.rec | ks-export)
	ks-export --event wakeup_latency --pid 194 in.rec | cmp - <(ks-sched in.rec | ks-filter --event wakeup_latency --pid 194 | ks-export)
}
