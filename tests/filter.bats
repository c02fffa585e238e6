#!/usr/bin/env bats
# ks-filter: what it selects, against jq over the same entries.
load setup

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	ks-read "$TRACES/sched-basic.dat" -o basic.rec
	ks-read "$TRACES/why-blocked.dat" | ks-sched -o blocked.rec
	ks-read "$TRACES/lost-overwrite.dat" -o lost.rec
	ks-read "$TRACES/multi-buffer.dat" -o multi.rec
	ks-read "$TRACES/large-dataloc.dat" -o dataloc.rec
	ks-read "$TRACES/arch-s390x.dat" -o s390x.rec
	ks-read "$TRACES/arch-armhf.dat" -o armhf.rec
	for name in *.rec; do
		ks-dump --format jsonl "$name" >"${name%.rec}.jsonl"
	done
}

DATA=$BATS_FILE_TMPDIR
ENTRY_KEY='[.ts, .stream, .cpu, .pid, .event]'

# assert_selection NAME JQ_TEST OPTION...: ks-filter keeps what jq does, which is neither nothing nor all.
assert_selection() {
	local name=$1 test=$2
	shift 2
	jq -c ".fields as \$f | select($test) | $ENTRY_KEY" "$DATA/$name.jsonl" >expected
	ks-filter "$@" "$DATA/$name.rec" | ks-dump --format jsonl | jq -c "$ENTRY_KEY" >actual
	[ -s expected ]
	[ "$(wc -l <expected)" -lt "$(wc -l <"$DATA/$name.jsonl")" ]
	cmp actual expected
}

# The distinct visibility bytes of a stream's entries, with their counts.
count_visibilities() {
	records entries | awk '{ n[$6]++ } END { for (v in n) print v "x" n[v] }' | sort | xargs
}

# The names of the events in a machine's list of dropped or thinned ones, among some of interest.
list_header_events() {
	records messages | sed -n 1p | jq -r --arg list "$1" '(.machines[0][$list] // []) as $ids |
		[.formats[] | select(.name | IN("sched_switch", "sched_waking", "lost")) |
		 select(.id | IN($ids[])) | .name] | sort | join(" ")'
}

# edit_payloads EVENT SED_SCRIPT: the entries of an event, with the hex of their payloads edited.
edit_payloads() {
	ks-filter --event "$1" --rows "$DATA/dataloc.rec" | records messages | sed -E "/^\[/ $2" |
		records pack
}

@test "events are selected by name, system and glob" {
	assert_selection basic '.event == "sched_switch"' --event sched_switch
	assert_selection basic '.event | startswith("sched_wak")' --event 'sched/sched_wak*'
	assert_selection blocked '.system == "irq" or .event == "run"' --event 'irq/*' --event ks/run
	assert_selection basic '.event == "sched_switch" or .event == "sched_waking"' \
		--event 'sched:sched_switch, sched_waking'
}

@test "pids, CPUs and streams are selected by lists, and all options must match" {
	assert_selection blocked '(.orig_pid // .pid) | . == 194 or (. >= 197 and . <= 199)' --pid 194,197-199
	assert_selection blocked '(.cpu == 0 or .cpu == 2) and .event == "run"' --cpu 0 --cpu 2 --event run
	assert_selection multi '.stream == 1' --stream 1
	assert_error 'no stream 3; the last is 2' ks-filter --stream 3 "$DATA/multi.rec"
}

@test "--comm matches the name at the time, not the saved one" {
	ks-pack >renamed.rec <<-'END'
		{"ts":10,"event":"sched_switch","fields":{"prev_pid":0,"next_pid":7,"next_comm":"sh"}}
		{"ts":20,"pid":7,"event":"work"}
		{"ts":30,"pid":7,"event":"sched_switch","fields":{"prev_pid":7,"prev_comm":"a-very-long-nam","next_pid":0}}
		{"ts":40,"pid":7,"event":"work"}
	END
	list_timestamps() { ks-filter "$@" renamed.rec | ks-dump --format jsonl | jq .ts | xargs; }
	assert_equal "$(list_timestamps --comm sh)" 20
	assert_equal "$(list_timestamps --comm 'a-*')" '30 40'
	assert_equal "$(list_timestamps --comm a-very-long-name-that-was-cut)" '30 40'
	assert_equal "$(list_timestamps --where 'COMM == "sh"')" 20
}

@test "after ks-sched, tasks are selected by the recorded pid" {
	local options
	for options in '--pid 194' '--comm victim' '--invert --pid 194' '--hide --pid 194'; do
		read -ra options <<<"$options"
		ks-read "$TRACES/why-blocked.dat" | ks-filter "${options[@]}" | ks-dump --format csv |
			grep ',sched_switch,' | cut -d, -f1 >expected
		[ "$(wc -l <expected)" -gt 200 ]
		ks-filter "${options[@]}" "$DATA/blocked.rec" | ks-dump --format csv |
			grep ',sched_switch,' | cut -d, -f1 | diff - expected
	done
	assert_equal "$(ks-read "$TRACES/bio-a.dat" | ks-sched | ks-filter --pid 180 --event kernel_stack |
		ks-dump --format jsonl | jq -sc '[length, (map(.orig_pid // .pid) | unique)]')" '[258,[180]]'
}

@test "--invert gives exactly the other entries" {
	assert_selection basic '.event != "sched_switch" or .cpu != 1' --invert --event sched_switch --cpu 1
	assert_selection basic '.fields.next_pid != 0' --invert --where 'next_pid == 0'
}

@test "a time window includes both ends, and counts + from the start" {
	local first from to
	read -r first from to < <(sed -n '1p; 100p; 900p' "$DATA/basic.jsonl" | jq .ts | xargs)
	assert_selection basic ".ts >= $from and .ts <= $to" --from "$from" --to "$to"
	assert_selection basic ".ts <= $first + 20000000" --to +20ms
	assert_selection basic ".ts < $from or .ts > $to" --from "$from" --to "$to" --invert
	assert_error 'is after' ks-filter --from "$to" --to "$from" "$DATA/basic.rec"
}

@test "marks of loss survive every filter but a time window" {
	local options
	for options in '--pid 99999' '--event sched_waking' '--invert --event ks/*' '--cpu 9' \
		'--where next_pid==-5' '--comm nobody'; do
		read -ra options <<<"$options"
		assert_equal "$(ks-filter "${options[@]}" "$DATA/lost.rec" | ks-dump --format jsonl |
			grep -c '"system":"ks"')" 4
	done
	assert_equal "$(ks-filter --from +20ms --to +30ms --cpu 9 "$DATA/lost.rec" | ks-dump --format jsonl |
		jq -sc '[map(.event), (map(.ts) | max - min)]')" \
		'[["lost_begin","lost_begin","lost","lost"],10000000]'
}

@test "--hide clears KernelShark's bits: all for a task or CPU, all but the graph's for an event" {
	local all=3245 switches=1007 on_cpu=253 cpu
	cpu=$(jq -s 'map(select(.cpu == 1)) | length' "$DATA/basic.jsonl")
	count_hidden() { ks-filter --hide "$@" "$DATA/basic.rec" | count_visibilities; }
	assert_equal "$(count_hidden --event sched_switch)" "250x$((all - switches)) 255x$switches"
	assert_equal "$(count_hidden --where 'next_pid >= 0')" "250x$((all - switches)) 255x$switches"
	assert_equal "$(count_hidden --cpu 1)" "248x$((all - cpu)) 255x$cpu"
	assert_equal "$(count_hidden --cpu 1 --event sched_switch)" \
		"248x$((all - cpu)) 250x$((cpu - on_cpu)) 255x$on_cpu"
	assert_equal "$(count_hidden --invert --cpu 1)" "248x$cpu 255x$((all - cpu))"
	assert_equal "$(count_hidden --invert --event sched_switch)" "250x$switches 255x$((all - switches))"
}

@test "the header says which events lost all or some entries" {
	ks-filter --event sched_switch "$DATA/lost.rec" -o switches.rec
	assert_equal "$(list_header_events dropped <switches.rec),$(list_header_events thinned <switches.rec)" 'sched_waking,'
	ks-filter --cpu 1 switches.rec -o one.rec
	assert_equal "$(list_header_events dropped <one.rec),$(list_header_events thinned <one.rec)" 'sched_waking,sched_switch'
	ks-filter --invert --where 'next_pid == 0' "$DATA/lost.rec" -o busy.rec
	assert_equal "$(list_header_events dropped <busy.rec),$(list_header_events thinned <busy.rec)" ',sched_switch'
	ks-filter --to +1ms "$DATA/lost.rec" | ks-filter --hide --cpu 1 -o cut.rec
	assert_equal "$(list_header_events dropped <cut.rec),$(list_header_events thinned <cut.rec)" ','
}

@test "ks-sched refuses thinned switches, but takes a whole machine out of a merge" {
	ks-filter --where 'next_pid != 0' "$DATA/basic.rec" -o thin.rec
	assert_error 'has dropped some sched_switch' ks-sched thin.rec
	assert_equal "$(ks-merge "$DATA/basic.rec" "$DATA/armhf.rec" | ks-filter --stream 0 | ks-sched |
		ks-filter --event wakeup_latency | ks-dump --format jsonl | wc -l)" 545
}

@test "a window gives the same runs and open waits after ks-sched as before it" {
	list_intervals() { ks-filter --event 'ks/*' | ks-dump --format jsonl | jq -c '[.ts, .pid, .event, (.fields | del(.comm))]' | sort; }
	for to in 14.6425s 15.2395s 15.479s; do
		ks-read "$TRACES/why-blocked.dat" | ks-filter --to "$to" | ks-sched | list_intervals >before
		ks-filter --to "$to" "$DATA/blocked.rec" | list_intervals >after
		grep -q open_wait before
		diff before after
	done
}

@test "a wait that began before the window stays whole, and a run is clipped to it" {
	ks-filter --from 15.47s --to 15.48s "$DATA/blocked.rec" | ks-dump --format jsonl >cut.jsonl
	assert_equal "$(jq 'select(.pid == 194 and .event == "wakeup_latency") | .fields.duration' cut.jsonl |
		sed -n 1p)" 39473921
	assert_equal "$(jq -c 'select(.pid == 195 and .event == "run") | .fields | [.duration, .partial]' cut.jsonl |
		sed -n 1p)" "[$((15479660330 - 15470000000)),1]"
}

@test "--where agrees with trace-cmd report -F" {
	local test
	for test in 'next_pid == 0' 'prev_state & 1' '!(next_pid == 0) && CPU >= 2' \
		'next_comm =~ "^KW"' 'prev_comm !~ "er/[0-9]" || next_prio < 0144' \
		'prev_comm == "swapper/1"' '(next_pid > 0x10 && prev_pid != 0) || common_pid <= 3'; do
		trace-cmd report -N -t -F "sched_switch: $test" "$TRACES/sched-basic.dat" | sed 1d >expected
		[ -s expected ]
		ks-filter --event sched_switch --where "$test" "$DATA/basic.rec" | ks-dump | grep -v '^cpus=' |
			diff - expected
	done
}

# shellcheck disable=SC2016 # $f is jq's
@test "--where is right where libtraceevent is not: signs, precedence, globs, arithmetic" {
	assert_selection dataloc '$f.ret != null and $f.ret < 0' --where 'ret < 0'
	assert_selection dataloc '$f.ret == -2' --where 'ret == -2'
	assert_selection dataloc '$f.ret == -2' --where 'ret == 0xfffffffffffffffe'
	assert_selection dataloc '$f.skbaddr != null' --where 'skbaddr > 0x7fffffffffffffff'
	assert_selection dataloc '$f.args[0]? == 1' --where 'args[0] == 1'
	assert_selection basic '$f.next_pid == 0' --where 'next_pid == 0 || next_pid == 1 && prev_pid == 0'
	assert_selection basic '$f.next_comm // "" | startswith("kw")' --where 'next_comm ~ "kw*"'
	assert_selection basic '$f.prev_state != null and $f.prev_state % 4 == 2' --where 'prev_state & 3 == 2'
	assert_selection basic '$f.next_pid != null and $f.next_pid - $f.prev_pid * 2 < -1' \
		--where 'next_pid - prev_pid * 2 < -1'
	assert_selection basic '$f.next_comm != null and $f.next_comm == $f.prev_comm' \
		--where 'next_comm == prev_comm'
}

# shellcheck disable=SC2016 # $f is jq's
@test "--where reads other byte orders and word sizes" {
	assert_selection s390x '$f.filename == "/bin/sh"' --where 'filename == "/bin/sh"'
	assert_selection s390x '$f.prev_state == 1 and $f.next_pid > 0' --where 'prev_state == 1' --where next_pid
	assert_selection armhf '$f.prev_state == 1' --where 'prev_state == 1'
}

# shellcheck disable=SC2016 # $f is jq's
@test "a field that an event lacks is unknown, also when negated or divided by zero" {
	assert_selection basic '$f.next_pid != null and $f.next_pid != 0' --where '!(next_pid == 0)'
	assert_selection basic '$f.next_pid == 0 or $f.target_cpu == 1' --where 'next_pid == 0 || target_cpu == 1'
	assert_selection basic '$f.next_pid == 0 or .cpu == 1' --where 'next_pid == 0 || CPU == 1'
	assert_selection basic '$f.next_pid > 0' --where 'prev_pid / next_pid >= 0'
}

# shellcheck disable=SC2016 # $f is jq's
@test "--where takes derived entries, durations and recorded pids" {
	assert_selection blocked '$f.duration > 1500000' --where 'duration > 1.5ms'
	assert_selection blocked '$f.state == "I"' --where "state == 'I'"
	assert_selection blocked '(.orig_pid // .pid) == 194' --where 'PID == 194'
	assert_selection blocked '(.orig_pid // .pid) == 194' --where 'common_pid == 194'
}

@test "a marker is compared without its newline, and an address by its symbol" {
	assert_equal "$(ks-read "$TRACES/pair-local.dat" | ks-filter --where 'buf == "sync 3"' |
		ks-dump --format jsonl | jq -c .fields.buf)" '"sync 3\n"'
	trace-cmd report -N "$TRACES/kprobe.dat" | grep -c myopen: >expected
	ks-read "$TRACES/kprobe.dat" | ks-filter --where '__probe_ip == "do_sys_openat2"' |
		ks-dump --format jsonl | wc -l | diff - expected
}

@test "an unknown event or field is an error with the nearest name" {
	local rec=$DATA/basic.rec
	assert_error "nearest name is 'sched_switch'" ks-filter --event sched_swtich "$rec"
	assert_error "nearest name is 'sched/sched_waking'" ks-filter --event sched_switch,shed/sched_waking "$rec"
	assert_error "its events is 'sched/\*'" ks-filter --event sched "$rec"
	assert_error 'through ks-sched' ks-filter --event wakeup_latency "$rec"
	assert_error "nearest name is 'next_pid'" ks-filter --where 'nxt_pid == 1' "$rec"
	assert_error "no selected event has a field 'next_pid'" ks-filter --event sched_waking --where next_pid "$rec"
	assert_error 'write "sh"' ks-filter --where 'next_comm == sh' "$rec"
	assert_error "'prev_state' is a number" ks-filter --where 'prev_state == "R"' "$rec"
	assert_error "'next_comm' is text" ks-filter --where 'next_comm > 3' "$rec"
	[ ! -s refused.out ]
}

@test "a field that only unrecorded events have gets a warning" {
	assert_error 'through ks-sched' ks-filter --where 'duration > 1ms' "$DATA/basic.rec"
	ks-filter --where 'src_nid == 1' "$DATA/basic.rec" -o none.rec 2>note
	grep -q "no entry in question has a field 'src_nid'" note
}

@test "an invalid expression is rejected with its cause" {
	odd() { assert_error "$1" ks-filter --where "$2" "$DATA/basic.rec"; }
	odd 'is missing' ''
	odd 'is missing' 'next_pid == 0 &&'
	odd "'\)' is missing" '(next_pid == 0'
	odd 'compare with ==' 'next_pid = 0'
	odd 'with --event' 'sched_switch: next_pid == 0'
	odd 'operator' 'next_pid == 0 and prev_pid == 1'
	odd 'join two comparisons' '0 < next_pid < 9'
	odd 'division by zero' 'next_pid / 0'
	odd 'not closed' 'next_comm == "sh'
	odd 'regular expression' 'next_comm =~ "[a"'
	odd '64 bits' 'next_pid == 18446744073709551616'
	odd '12abc' 'next_pid == 12abc'
	odd 'nested too deeply' "$(printf '(%.0s' {1..50000})"
}

@test "a field outside its payload is an error, not a mismatch" {
	edit_payloads sys_exit 's/("hex": "[0-9a-f]{32})[0-9a-f]*/\1/' >short.rec
	assert_error "sys_exit entry at [0-9]+ .*'ret' lies outside its 16 bytes" ks-filter --where 'ret < 0' short.rec
	ks-filter --where 'id == 1' short.rec >whole.rec
	edit_payloads sched_process_exec 's/("hex": "[0-9a-f]{16})[0-9a-f]{8}/\1f0ffff00/' >astray.rec
	assert_error "'filename' lies outside" ks-filter --where 'filename ~ "*"' astray.rec
}

@test "an empty trace passes any filter" {
	ks-read "$TRACES/empty.dat" | ks-filter --event run --where 'duration > 1' --from +1ms |
		ks-dump --format jsonl | cmp - /dev/null
}

@test "--comm takes a list, and a name with a comma still matches whole" {
	jq -nc '["a", "b", "a,b", "c,d", "c"] | to_entries[] |
		{ts: .key, pid: (.key + 1), comm: .value, event: "work"}' | ks-pack -o tasks.rec
	list_names() { ks-filter --comm "$1" tasks.rec | ks-dump --format jsonl | jq -r .comm | xargs; }
	assert_equal "$(list_names 'b,c*')" 'b c,d c'
	assert_equal "$(list_names a,b)" 'a b a,b'
	assert_equal "$(list_names 'a\,b')" 'a,b'
	assert_equal "$(list_names '[a,c]')" 'a c'
	assert_equal "$(list_names '*,*')" 'a,b c,d'
}

@test "--duration ends the window that --from or the trace starts" {
	local first
	first=$(sed -n 1p "$DATA/basic.jsonl" | jq .ts)
	assert_selection basic ".ts <= $first + 20000000" --duration 20ms
	assert_selection basic ".ts >= $first + 5000000 and .ts <= $first + 25000000" \
		--from +0.005 --duration 0.02
	assert_error 'exclude each other' ks-filter --to +1s --duration 1s "$DATA/basic.rec"
	assert_error "duration: '-1s' is negative" ks-filter --duration -1s "$DATA/basic.rec"
}

@test "a selector that matches nothing succeeds with a warning that names the cause" {
	get_warnings() { { ks-filter "$@" "$DATA/blocked.rec" >/dev/null; } 2>&1 || echo failed; }
	assert_equal "$(get_warnings --comm victim,nobody)" "ks-filter: no task is named 'nobody'"
	assert_equal "$(get_warnings --invert --comm nobody)" "ks-filter: no task is named 'nobody'"
	assert_equal "$(get_warnings --cpu 0,4)" 'ks-filter: --cpu: there is no CPU 4; the last is 3'
	assert_equal "$(get_warnings --pid 99999)" 'ks-filter: no entry matches the selection'
	assert_equal "$(get_warnings --hide --pid 99999)" 'ks-filter: no entry matches the selection'
	assert_equal "$(get_warnings --to 1s)" "ks-filter: the window is outside the trace, which is from $(
		jq -sr '[first, last | .ts | tostring | .[:-9] + "." + .[-9:]] | join(" to ")' "$DATA/blocked.jsonl")"
	assert_equal "$(get_warnings --comm victim --cpu 0-63 --from 1s)" ''
}

# write_new_intervals FIELD: intervals of an unknown kind, whose second field has that name.
# Their times are 0-10, 15-30, 35-40, 45-70 and 80-90.
write_new_intervals() {
	jq -nc --arg field "$1" '
		def field($type; $name; $offset; $size):
			"\tfield:\($type) \($name);\toffset:\($offset);\tsize:\($size);\tsigned:1;\n";
		def byte: [(. / 16 | floor), . % 16 | "0123456789abcdef"[.:. + 1]] | add;
		{type: "ksstream", version: [1, 0], machines: [{formats: [0]}], streams: [{}],
		 formats: [{id: -100, system: "ks", name: "phase", text: ("name: phase\nID: 100\nformat:\n" +
			field("short"; "common_type"; 0; 2) + field("int"; "common_pid"; 4; 4) + "\n" +
			field("s64"; "duration"; 8; 8) + field("s8"; $field; 16; 1) +
			field("s16"; "steps[2]"; 18; 4) + "\nprint fmt: \"\"\n")}]},
		([10, 10], [30, 15], [40, 5], [70, 25], [90, 10] |
		 [.[0], 0, 0, 7, -100, 255, {hex: "6400000007000000\(.[1] | byte)00000000000000000001000200"}]),
		{type: "end", count: 5}' | records pack
}

@test "a window clips an interval of an unknown kind at its end, and marks it partial" {
	list_phases() {
		ks-filter "$@" phases.rec | ks-dump --format jsonl |
			jq -c 'select(.visible // 255 | . % 2 == 1) | [.ts, .fields[]]' | xargs
	}
	write_new_intervals partial >phases.rec
	assert_equal "$(list_phases --from 20 --to 50)" '[30,15,0,[1,2]] [40,5,0,[1,2]] [50,5,1,[1,2]]'
	assert_equal "$(list_phases --from 50 --to 60)" '[60,15,1,[1,2]]'
	assert_equal "$(list_phases --to 50 --where 'duration > 12')" '[30,15,0,[1,2]]'
	assert_equal "$(list_phases --from 32 --to 50 --hide)" '[40,5,0,[1,2]] [70,25,0,[1,2]]'
	assert_equal "$(list_phases --from 20 --to 75 --invert)" \
		'[10,10,0,[1,2]] [30,15,0,[1,2]] [90,10,0,[1,2]]'
}

@test "a clipped interval without a field partial is visible only in graphs" {
	write_new_intervals other | ks-filter --from 20 --to 50 | records entries >rows
	assert_equal "$(awk '{ print $1 ":" $6 }' rows | xargs)" '30:255 40:255 50:250'
}
