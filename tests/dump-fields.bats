#!/usr/bin/env bats
# ks-dump --fields, and the names of enumerators and kernel addresses.
load setup

RECORDING=$TRACES/after-b.dat

query_csv() {
	sqlite3 :memory: '.import --csv out.csv entries' "$1"
}

@test "sqlite3 sums a field's column to trace-cmd's total" {
	ks-dump --event sched_stat_runtime --fields runtime,pid -o out.csv "$RECORDING"
	assert_equal "$(query_csv 'select count(*), sum(runtime), sum(field_pid) from entries')" \
		"$(trace-cmd report -R "$RECORDING" | sed -nE 's/.*sched_stat_runtime:.* pid=([0-9]+) runtime=([0-9]+).*/\1 \2/p' |
			awk '{ pids += $1; total += $2 } END { printf "%d|%.0f|%d", NR, total, pids }')"
}

@test "a column is empty in the events that lack its field, and its heading is unique" {
	ks-pack >in.rec <<-EOF
		{"ts": 1, "pid": 5, "comm": "t", "event": "a", "fields": {"x": -1, "CPU": 2}}
		{"ts": 2, "pid": 5, "comm": "t", "event": "b", "fields": {"y": [1, 2]}}
	EOF
	assert_equal "$(ks-dump --fields y,x --fields CPU,x in.rec | cut -d, -f7-)" \
		$'event,y,x,field_CPU\na,,-1,2\nb,"[1,2]",,'
	assert_equal "$(ks-dump --fields y,x --format jsonl in.rec | jq -c .fields)" $'{"x":-1}\n{"y":[1,2]}'
}

@test "text stays one cell, and is no formula" {
	jq -nc '"=1+2", "a,\"b\"\nc" | {ts: 1, event: "a", fields: {text: ., count: 7}}' | ks-pack |
		ks-dump --fields text,count >out.csv
	assert_equal "$(query_csv 'select text, count from entries')" $'\'=1+2|7\na,"b"\nc|7'
}

@test "an unknown field is an error that names it" {
	assert_error "field 'next_pud'.*'next_pid'" ks-dump --fields prev_pid,next_pud "$RECORDING"
	[ ! -s refused.out ]
	assert_error "no selected event has a field 'vec'" ks-dump --event sched_switch --fields vec "$RECORDING"
	assert_error 'csv or jsonl' ks-dump --format text --fields vec "$RECORDING"
}

@test "an enumerator keeps its number and gains trace-cmd's name, in every form" {
	trace-cmd report -N "$RECORDING" | sed -nE 's/.*softirq_entry: +vec=([0-9]+) \[action=(\w+)\]/\1,\2/p' >expected
	[ -s expected ]
	ks-dump --event softirq_entry --fields vec "$RECORDING" | cut -d, -f8- | cmp - <(echo vec,vec_name | cat - expected)
	ks-dump --event softirq_entry --format jsonl "$RECORDING" | jq -r '"\(.fields.vec),\(.names.vec)"' | cmp - expected
	ks-dump --event softirq_entry --format csv "$RECORDING" | sed -nE 's/.*"vec=(.*) vec_name=(.*)"/\1,\2/p' | cmp - expected
}

@test "a kernel address gains trace-cmd's symbol" {
	trace-cmd report -N "$RECORDING" | sed -nE 's/.*hrtimer_expire_entry: .*function=(\w+).*/\1/p' >expected
	[ -s expected ]
	ks-dump --event hrtimer_expire_entry --fields function "$RECORDING" | tail -n +2 | cut -d, -f9 | cmp - expected
}

@test "ks-pack takes lines with names, and no field results from them" {
	ks-read "$RECORDING" >in.rec
	ks-dump --format jsonl in.rec >expected
	ks-pack --like in.rec expected | ks-dump --format jsonl | cmp - expected
	assert_equal "$(grep softirq_entry expected | ks-pack | ks-dump --format jsonl | jq -c '.fields | keys' | sort -u)" '["vec"]'
}
