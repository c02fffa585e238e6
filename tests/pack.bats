#!/usr/bin/env bats
# ks-pack: round trips, inferred formats, and variants of the input text.
load setup

# pack_and_query FILTER [OPTION]...: packs standard input, and prints each entry through a jq filter.
pack_and_query() {
	ks-pack "${@:2}" | ks-dump --format jsonl | jq -c "$1" | paste -sd ' '
}

# assert_line_refused PATTERN LINE [OPTION]...: the line is refused, by its number, after a good one.
assert_line_refused() {
	printf '{"ts":0}\n\n%s\n' "$2" >in.jsonl
	assert_error "^ks-pack: in.jsonl: line 3: .*$1" ks-pack in.jsonl -o out.rec "${@:3}"
	[ ! -e out.rec ]
}

assert_round_trip() {
	ks-dump --format jsonl "$1" >before.jsonl
	"${@:2}" <before.jsonl | ks-pack --like "$1" -o after.rec
	ks-dump --format jsonl after.rec | cmp - before.jsonl
	ks-dump "$1" >before.txt
	ks-dump after.rec | cmp - before.txt
}

# repack_with_jq FILE FILTER: the stream after a jq filter, as edited.rec.
repack_with_jq() {
	ks-dump --format jsonl "$1" | jq -c "$2" | ks-pack --like "$1" -o edited.rec
}

# The count and sum of a stream's wake-up waits.
sum_wakeup_waits() {
	ks-sched "$@" | ks-dump --format jsonl |
		jq -sc 'map(select(.event == "wakeup_latency").fields.duration) | [length, add]'
}

# 545 wake-up waits of 498688718 ns in all, by an independent implementation.
BASIC_WAKEUPS='[545,498688718]'

@test "with --like, a round trip keeps every field, flag, name, symbol and clock" {
	local name
	for name in marker-names kprobe arch-s390x arch-armhf-lost large-dataloc multi-buffer \
		clock-x86-tsc page-encodings-be32; do
		ks-read "$TRACES/$name.dat" -o trace.rec
		assert_round_trip trace.rec cat
	done
}

@test "a round trip keeps the common fields and the header" {
	ks-read "$TRACES/kvm-guest.dat" -o trace.rec
	assert_round_trip trace.rec cat
	for name in trace after; do
		records entries <"$name.rec" | sed -E 's/( \w{16})\w*$/\1/' >"$name.txt"
		records messages <"$name.rec" | jq -es '.[0] | del(.machines[].stages)' >>"$name.txt"
	done
	cmp trace.txt after.txt
}

@test "a round trip keeps merged machines, derived entries, rewritten pids and hidden entries" {
	ks-merge <(ks-read "$TRACES/arch-s390x.dat") <(ks-read "$TRACES/boot-a.dat") 2>/dev/null |
		ks-sched | ks-filter --hide --cpu 1 -o trace.rec
	assert_round_trip trace.rec cat
	grep -q '"orig_pid"' before.jsonl
	grep -q '"visible"' before.jsonl
	jq -c 'del(.raw, .comm)' before.jsonl >expected
	ks-pack before.jsonl | ks-dump --format jsonl | jq -c 'del(.raw, .comm)' | cmp - expected
}

@test "addresses and timestamps that jq rounds are restored exactly" {
	local name
	for name in kprobe abs-timestamp-tai large-dataloc; do
		ks-read "$TRACES/$name.dat" -o trace.rec
		assert_round_trip trace.rec jq .
	done
}

@test "an edited value overrides the raw bytes, field by field" {
	ks-read "$TRACES/kprobe.dat" -o trace.rec
	ks-dump --format jsonl trace.rec | sed -n 1p >line.jsonl
	jq '.fields.path = "a longer path than before" | .comm = "renamed"' line.jsonl |
		ks-pack --like trace.rec | ks-dump >text
	[[ $(<text) == *' renamed-1099 '*'(ffffffff90767b00) dfd=-100 path="a longer path than before" '*'who="trace-cmd"' ]]
	sed 's/18446744071838268160/18446744071838268161/' line.jsonl | ks-pack --like trace.rec | ks-dump >text
	[[ $(<text) == *'(ffffffff90767b01)'* ]]
}

@test "short switches and wake-ups get the kernel's fields and text" {
	ks-pack <<-'LINES' | ks-dump | tr -s ' ' >text
		{"ts":"10us","cpu":2,"pid":5,"comm":"B","event":"sched_waking","fields":{"pid":7,"comm":"A"}}
		{"ts":"20us","event":"sched_switch","fields":{"prev_pid":5,"prev_state":"R+","next_pid":7}}
		{"ts":"30us","pid":7,"event":"sched/sched_switch","next_pid":0}
	LINES
	diff text - <<-'TEXT'
		 B-5 [002] 0.000010000: sched_waking: comm=A pid=7 prio=120 target_cpu=002
		 B-5 [000] 0.000020000: sched_switch: prev_comm=B prev_pid=5 prev_prio=120 prev_state=R+ ==> next_comm=A next_pid=7 next_prio=120
		 A-7 [000] 0.000030000: sched_switch: prev_comm=A prev_pid=7 prev_prio=120 prev_state=S ==> next_comm=swapper/0 next_pid=0 next_prio=120
	TEXT
}

@test "a trace packed without --like has the same waits" {
	assert_equal "$(ks-read "$TRACES/sched-basic.dat" | ks-dump --format jsonl | ks-pack | sum_wakeup_waits)" "$BASIC_WAKEUPS"
}

@test "with --like, waits survive edits, additions and the loss of other events" {
	local filter
	ks-read "$TRACES/sched-basic.dat" -o trace.rec
	for filter in . '.ts += 1000' '., {ts, cpu, event: "note"}' 'select(.event != "sched_stat_runtime" or .cpu == 0)'; do
		repack_with_jq trace.rec "$filter"
		assert_equal "$(sum_wakeup_waits edited.rec)" "$BASIC_WAKEUPS"
	done
}

@test "with --like, ks-sched refuses scheduler events that a script thinned" {
	local filter
	ks-read "$TRACES/why-blocked.dat" -o trace.rec
	for filter in '.cpu != 1' '.fields.next_pid != 194' '.ts != 15479660330' '.event != "sched_waking" or .cpu == 0'; do
		repack_with_jq trace.rec "select($filter)"
		assert_error 'has dropped some sched_' ks-sched edited.rec
	done
}

@test "thinned events are detected with inferred formats, and after a filter dropped them all" {
	ks-pack -o trace.rec <<-'LINES'
		{"ts":1,"pid":0,"event":"sched_switch","next_pid":7}
		{"ts":2,"pid":7,"event":"sched_switch","next_pid":8,"why":1}
		{"ts":3,"pid":8,"event":"sched_switch","next_pid":0}
	LINES
	repack_with_jq trace.rec .
	ks-sched edited.rec -o waits.rec
	repack_with_jq trace.rec 'select(.ts != 2)'
	assert_error 'has dropped some sched_switch' ks-sched edited.rec
	ks-read "$TRACES/sched-basic.dat" -o trace.rec
	ks-filter --cpu 0 trace.rec | ks-dump --format jsonl |
		ks-pack --like <(ks-filter --event sched_stat_runtime trace.rec) -o edited.rec
	assert_error 'has dropped some sched_' ks-sched edited.rec
}

@test "with --like, a script cannot hide a loss or an open wait by dropping its entries" {
	ks-read "$TRACES/lost-overwrite.dat" -o trace.rec
	repack_with_jq trace.rec 'select(.system != "ks")'
	assert_error 'has dropped some sched_' ks-sched edited.rec
	run -1 ks-stat --field next_prio --fail-if 'max > 200' edited.rec
	[[ $output == *'marks were filtered out'*'events were lost'* ]]
	ks-read "$TRACES/why-blocked.dat" | ks-filter --to 15.479s | ks-sched | ks-filter --comm victim -o trace.rec
	repack_with_jq trace.rec 'select(.event == "wakeup_latency")'
	assert_error 'removed the open waits' ks-stat --fail-if 'max > 1ms' edited.rec
}

@test "a stream without entries supplies its formats to any lines" {
	ks-read "$TRACES/sched-basic.dat" | ks-filter --to 0 -o formats.rec
	ks-pack --like formats.rec -o trace.rec <<-'LINES'
		{"ts":10,"event":"sched_waking","fields":{"pid":7}}
		{"ts":13,"pid":0,"event":"sched_switch","next_pid":7}
	LINES
	assert_equal "$(sum_wakeup_waits trace.rec)" '[1,3]'
}

@test "the header has each CPU's span" {
	printf '{"ts":%d,"cpu":%d}\n' 30 1 10 1 20 4 | ks-pack | records messages >header.json
	assert_equal "$(jq -sc '.[0].streams[0].cpus | map([.id, .span])' header.json)" '[[1,[10,30]],[4,[20,20]]]'
}

@test "a log's keys become fields, typed by all of their values" {
	ks-pack <<-'LINES' | ks-dump | cut -c 47- | tr -s ' ' >text
		{"ts":1,"user-id":4,"load":1,"ok":true,"list":[1,-2],"more":{"x":1},"big":18446744073709551615}
		{"ts":2,"user-id":-1e3,"load":1.5,"ok":false,"list":[],"more":"x","big":0}
	LINES
	diff text - <<-'TEXT'
		log: user_id=4 load=1 ok=1 list=[1 -2] more={"x":1} big=18446744073709551615
		log: user_id=-1000 load=1.5 ok=0 list=[] more=x big=0
	TEXT
}

@test "a number that a line lacks does not become zero" {
	assert_equal "$(printf '%s\n' '{"ts":1,"ms":7}' '{"ts":2,"ms":null}' '{"ts":3,"ms":9}' | pack_and_query .fields)" \
		'{"ms":7} {} {"ms":9}'
	assert_equal "$(echo '{"ts":1,"event":"ks/lost"}' | pack_and_query .fields)" '{"count":-1}'
}

@test "a log joins the trace of --like, on its machine" {
	ks-read "$TRACES/arch-s390x.dat" -o trace.rec
	assert_equal "$(echo '{"ts":1,"pid":126,"event":"note","n":258}' | pack_and_query '[.comm, .fields]' --like trace.rec)" \
		'["trace-cmd",{"n":258}]'
}

@test "with --like, a CPU or a time that the lines leave out is not claimed as traced" {
	ks-read "$TRACES/sched-basic.dat" -o trace.rec
	printf '{"ts":%d,"cpu":2}\n' 7 9 | ks-pack --like trace.rec | records messages >header.json
	assert_equal "$(jq -sc '.[0].streams[0].cpus | map([.id, .span])' header.json)" '[[2,[7,9]]]'
}

@test "lines are sorted by time, and ties keep their order" {
	assert_equal "$(printf '{"ts":%d,"n":%d}\n' 5 1 -3 2 5 3 4 4 -3 5 | pack_and_query .fields.n)" '2 5 4 1 3'
}

@test "line endings, byte order marks, blank lines, comments, arrays and key case do not change the result" {
	local text
	for text in '\xef\xbb\xbf{"ts":1000,"n":1}\r\n\r\n{"ts":2000,"n":2}' '# title\r{"ts":1e3,"n":1.0}\r{"TS":"2us","n":2}\r' \
		'[\n {\n "ts": "1000",\n "n": 1\n },\n {"ts":2000,"cpu":"0","pid":null,"Fields":{"n":2}}\n]\n'; do
		assert_equal "$(printf %b "$text" | pack_and_query '[.ts, .fields.n]')" '[1000,1] [2000,2]'
	done
}

@test "an empty array gives an empty stream, and empty input an error" {
	local text
	assert_equal "$(echo '[]' | ks-pack | records messages | jq -sc 'map(.type)')" '["ksstream","end"]'
	ks-read "$TRACES/empty.dat" -o empty.rec
	echo '[]' | ks-pack --like empty.rec | ks-dump | cmp - /dev/null
	for text in '' '\n \n' '\xef\xbb\xbf# title\n'; do
		printf %b "$text" >in.jsonl
		assert_error 'in.jsonl: .*input is empty' ks-pack in.jsonl -o out.rec
		assert_error 'in.jsonl: .*input is empty' ks-pack --like empty.rec in.jsonl -o out.rec
	done
	[ ! -e out.rec ]
}

@test "an array is refused wherever it is truncated" {
	local text='[ {"ts":1,"s":"]"}, {"ts":2} ]' length
	assert_equal "$(echo "$text$text" | pack_and_query .ts)" '1 1 2 2'
	for ((length = 1; length < ${#text}; length++)); do
		echo "${text:0:length}" >in.json
		assert_error '^ks-pack: in.json: line ' ks-pack in.json
	done
	assert_error "array opened on line 2 has no ']'" ks-pack <(printf '\n[\n{"ts":1},\n')
	assert_line_refused "']' closes no array" '{"ts":1}]'
}

@test "raw and common_* are fields of a log, with or without --like" {
	local line='{"ts":1,"raw":"0123456789abcdef","common_name":"example.org","common_flags":1}'
	local expected='[{"raw":"0123456789abcdef","common_name":"example.org"},1]'
	assert_equal "$(echo "$line" | pack_and_query '[.fields, .common_flags]')" "$expected"
	echo "$line" | ks-pack -o log.rec
	assert_equal "$(echo "$line" | pack_and_query '[.fields, .common_flags]' --like log.rec)" "$expected"
	assert_round_trip log.rec cat
	assert_equal "$(echo '{"ts":1,"system":"app","fields":{},"raw":"GET /","common_pid":5}' | pack_and_query .fields)" \
		'{"raw":"GET /","_common_pid":5}'
	ks-read "$TRACES/sched-basic.dat" -o trace.rec
	assert_line_refused "no field 'common_name'" '{"ts":1,"event":"sched_stat_runtime","common_name":"x"}' --like trace.rec
}

@test "the text that ks-dump adds to trace_printk's fields is no field" {
	assert_equal "$(printf '{"ts":1,"system":"%s","event":"bputs","fields":{"ip":1},"printk":"x"}\n' ftrace app |
		pack_and_query .fields)" '{"ip":1} {"ip":1,"printk":"x"}'
}

@test "values are read as jq reads them, with or without a unicode escape in the line" {
	local fields='"s": "\"\\\/\b\f\n\r\t", "twice": 1, "n": -12, "twice": 2, "list": [ 1, 2 ]'
	local expected escape
	expected=$(jq -c . <<<"{$fields}")
	for escape in 'x' '\u0078'; do
		assert_equal "$(printf '{"ts":1,"event":"%s","fields":{%s}}' "$escape" "$fields" | pack_and_query .fields)" "$expected"
		assert_equal "$(printf '{"ts":1,"event":"%s","o":{ "a" : [1.50, null, true, "/"] }}' "$escape" |
			pack_and_query .fields.o)" '"{\"a\":[1.50,null,true,\"/\"]}"'
	done
}

@test "an object with 200,000 keys is refused quickly" {
	jq -nc '[range(100000) | {key: "f\(.)", value: 1}] | from_entries |
		{ts: 1, fields: with_entries(.key |= "g" + .)} + .' >wide.jsonl
	assert_error 'field 1001, .* exceeds' timeout 20 ks-pack wide.jsonl
}

@test "bad lines are refused with their number and the cause" {
	assert_line_refused 'invalid JSON' '{"ts":1,}'
	assert_line_refused 'ends inside' '{"ts":1'
	assert_line_refused "expected a JSON object, found 'Started'" 'Started'
	assert_line_refused '"ts" is missing' '{"time":1}'
	assert_line_refused 'write "1.5s"' '{"ts":1.5}'
	assert_line_refused 'ts: ' '{"ts":"2025-01-01T00:00:00Z"}'
	assert_line_refused 'does not fit in 64 bits' '{"ts":1,"n":99999999999999999999}'
	assert_line_refused 'cpu: -1 is not an integer from 0' '{"ts":1,"cpu":-1}'
	assert_line_refused 'needs "next_pid"' '{"ts":1,"event":"sched_switch","fields":{"prev_pid":1,"next_pdi":2}}'
	assert_line_refused 'prev_state: 1024 .*--like' '{"ts":1,"pid":1,"event":"sched_switch","prev_state":1024,"next_pid":2}'
	assert_line_refused 'both be named a_b' '{"ts":1,"a-b":1,"a b":2}'
	assert_line_refused 'belongs to machine 0' '{"ts":1,"machine":1}'
	assert_line_refused 'counts ns' '{"ts":1,"unit":"cycles"}'
	assert_line_refused 'cannot hold' '{"ts":1,"s":"a\u0000b"}'
	assert_line_refused 'limited to 65535 bytes' "{\"ts\":1,\"s\":\"$(printf %070000d 0)\"}"
}

@test "with --like, what does not fit a format is refused" {
	ks-read "$TRACES/sched-basic.dat" -o trace.rec
	assert_line_refused "no field 'colour'" '{"ts":1,"event":"sched_waking","fields":{"pid":1,"colour":2}}' --like trace.rec
	assert_line_refused 'comm: takes 17 bytes' '{"ts":1,"event":"sched_waking","fields":{"pid":1,"comm":"seventeen letters"}}' --like trace.rec
	assert_line_refused 'runtime: -1 is not' '{"ts":1,"event":"sched_stat_runtime","runtime":-1}' --like trace.rec
	assert_line_refused 'no stream 1' '{"ts":1,"stream":1}' --like trace.rec
}

@test "other kinds of file are refused by name" {
	echo '{"ts":1}' | iconv -t UTF-16 >wide.jsonl
	assert_error 'UTF-16; convert' ks-pack wide.jsonl
	assert_error 'ks-read' ks-pack "$TRACES/boot-a.dat"
	ks-read "$TRACES/boot-a.dat" -o trace.rec
	assert_error 'not text' ks-pack trace.rec
}

@test "a line with too many fields or too long a name is refused" {
	jq -nc '{ts: 1, fields: ([range(1000) | {key: "f\(.)", value: .}] | from_entries)}' >wide.jsonl
	assert_equal "$(pack_and_query '.fields | length' <wide.jsonl)" 1000
	assert_line_refused "field 1001, 'extra', exceeds" "$(jq -c '.extra = 1' wide.jsonl)"
	assert_line_refused '128 bytes per name' "{\"ts\":1,\"n$(printf %0128d 0)\":1}"
}
