#!/usr/bin/env bats
# The stream format, against a second implementation of its specification.
# shellcheck disable=SC2094 # pipelines read "expected" twice, and do not write it
load setup

HEADER='{"type":"ksstream","version":[1,0],"machines":[{}],"streams":[{}]}'

# pack_messages JSON...: packs these messages into s.rec.
pack_messages() {
	printf '%s\n' "$@" | records pack >s.rec
}

print_row() {
	echo "[$1,0,0,1,7,255,{\"hex\":\"\"}]"
}

@test "the stored samples decode to their expected text" {
	local sample
	for sample in "$ROOT"/format/sample-*.rec*; do
		ks-dump "$sample" | cmp - "${sample%%.rec*}.txt"
		ks-merge "$sample" | ks-dump | cmp - "${sample%%.rec*}.txt"
	done
}

@test "the specification's script writes a stream" {
	# shellcheck disable=SC2016 # Markdown's fences
	sed -n '/^```python/,/^```$/{/^```/!p}' "$ROOT/format/README.md" | "$PYTHON" >s.rec
	assert_equal "$(ks-dump --format jsonl s.rec | jq -c '[.ts, .cpu, .pid]' | xargs)" "[1000,2,42] [2500,1,42]"
}

@test "another implementation reads and writes both forms" {
	ks-read "$TRACES/multi-buffer.dat" | records entries >expected
	assert_equal "$(wc -l <expected)" 3858
	ks-read --rows "$TRACES/multi-buffer.dat" | records entries | cmp - expected
	records write rows <expected | ks-merge | records entries | cmp - expected
	records write matrices <expected | ks-merge --rows | records entries | cmp - expected
}

@test "the extremes of every column round-trip" {
	cat >expected <<-EOF
		-9223372036854775808 0 0 -2147483648 -255 0 00
		9223372036854775807 1 16383 2147483647 65535 255 $(head -c 70000 /dev/zero | od -An -v -tx1 | tr -d ' \n')
	EOF
	records write rows <expected | ks-merge | ks-merge | records entries | cmp - expected
}

@test "compressed streams interoperate with zstd(1)" {
	ks-read "$TRACES/sched-basic.dat" >plain.rec
	ks-read "$TRACES/sched-basic.dat" -o s.rec.zst
	zstd -dc s.rec.zst | cmp - <(strip_checksum <plain.rec)
	zstd -lv s.rec.zst | grep -q XXH64
	ks-merge plain.rec | cat >expected
	zstd -19 <plain.rec | ks-merge | cmp - expected
}

@test "the same input gives the same bytes, through a file or a pipe, except for the checksum" {
	tracedat repeat "$TRACES/sched-basic-v6.dat" 60 >t.dat
	ks-read t.dat | ks-calib --offset 5 | ks-merge | cat >piped.rec
	ks-read t.dat -o 1.rec
	ks-calib --offset 5 1.rec -o 2.rec
	ks-merge 2.rec -o 3.rec
	strip_checksum <3.rec | cmp piped.rec -
}

@test "unknown keys and copyable messages pass, renumbered by a merge" {
	pack_messages '{"type":"ksstream","version":[1,9],"x":[1],"machines":[{"y":2}],"streams":[{"z":{"a":3}}]}' \
		'{"type":"note","copy":true,"machine":0,"stream":0}' '{"type":"end","count":0}'
	ks-merge s.rec s.rec | records messages >out
	assert_equal "$(head -n 1 out | jq -c '[.x, .machines[].y, .streams[1].z]')" '[[1],2,2,{"a":3}]'
	assert_equal "$(jq -c 'select(.type == "note") | [.machine, .stream]' out | xargs)" "[0,0] [1,1]"
}

# print_keys_1_1 FILE: the keys that version 1.1 added, after a program has read the header.
print_keys_1_1() {
	ks-merge "$1" | records messages | jq -c 'select(.type? == "ksstream") | [.version[1],
		(.machines[0] | .formats_complete // false, .salvaged // false, .windowed // false),
		(.streams[0] | .conversion // "", .table_applied // false)]'
}

# write_header MINOR STAGES CALIBRATIONS: a stream without entries, in s.rec.
write_header() {
	pack_messages "{\"type\":\"ksstream\",\"version\":[1,$1],\"machines\":[{\"stages\":$2}],\"streams\":[{\"calibrations\":$3}]}" \
		'{"type":"end","count":0}'
}

@test "a 1.0 header gets the keys of 1.1 from its command lines" {
	write_header 0 '["ks-read --salvage","ks-filter --to 5"]' '["--offset 1","--hz 2GHz","--table t.csv","--tsc 1,0"]'
	assert_equal "$(print_keys_1_1 s.rec)" '[1,true,true,true,"--hz 2GHz",true]'
	assert_error "'--hz 2GHz' has converted this clock" ks-calib --hz 1GHz s.rec
	write_header 0 "[\"ks-read --buffer 'a --salvage'\"]" '["--offset 1"]'
	assert_equal "$(print_keys_1_1 s.rec)" '[1,true,false,false,"",false]'
	write_header 0 '["ks-pack"]' '[]'
	assert_equal "$(print_keys_1_1 s.rec)" '[1,false,false,false,"",false]'
}

@test "the command lines of a 1.1 header decide nothing" {
	write_header 1 '["ks-read --salvage --to 5"]' '["--hz 2GHz","--table t.csv"]'
	assert_equal "$(print_keys_1_1 s.rec)" '[1,false,false,false,"",false]'
	ks-calib --hz 1GHz s.rec -o converted.rec
	assert_equal "$(print_keys_1_1 converted.rec)" '[1,false,false,false,"--hz 1GHz",false]'
}

@test "a format may arrive after the header" {
	pack_messages "$HEADER" "$(print_row 1)" \
		'{"type":"format","machine":0,"id":8,"system":"s","name":"late","text":"format:\n"}' \
		'[2,0,0,1,8,255,{"hex":"0800000001000000"}]' '{"type":"end","count":2}'
	assert_equal "$(ks-merge s.rec s.rec | ks-dump --format jsonl | jq -r .event | xargs)" "unknown_7 unknown_7 late late"
}

@test "a stream that violates the format is refused with the cause" {
	pack_messages '{"type":"ksstream","version":[2,0]}'
	assert_error 's.rec: stream format version 2 is newer' ks-merge s.rec
	pack_messages "$HEADER" '{"type":"note"}'
	assert_error "type 'note' is unknown" ks-merge s.rec
	pack_messages "$HEADER" '{"type":"format","id":8,"system":"s","name":"n","text":""}'
	assert_error 'names no machine' ks-merge s.rec
	pack_messages "$HEADER" "$(print_row 5)" "$(print_row 4)" '{"type":"end","count":2}'
	assert_error 's.rec: entry 2: ts decreases from 5 to 4' ks-merge s.rec
	pack_messages "$HEADER" "$(print_row 5)"
	assert_error 's.rec: at byte [0-9]+.*no end message' ks-merge s.rec
	pack_messages "$HEADER" "$(print_row 5)" '{"type":"end","count":2}'
	assert_error 'after 1 entries: the end message counts 2' ks-merge s.rec
	pack_messages "$HEADER" '[1,1,0,1,7,255,{"hex":""}]'
	assert_error "stream must be an integer from 0 to 0" ks-merge s.rec
	pack_messages '{"type":"ksstream","version":[1,0],"machines":[],"streams":[{}]}'
	assert_error 'no machine 0' ks-merge s.rec
	pack_messages "$HEADER" '{"type":"end","count":0}'
	cat s.rec s.rec >twice.rec
	assert_error 'ks-merge, not cat' ks-merge twice.rec
}

@test "a stream truncated anywhere is refused, plain or compressed, from a file or a pipe" {
	local option size at
	for option in "" -z --rows; do
		ks-read $option "$TRACES/sched-basic.dat" >whole.rec
		size=$(stat -c %s whole.rec)
		for at in $(seq 0 $((size / 12)) $((size - 1))) $((size - 1)); do
			head -c "$at" whole.rec >cut.rec
			assert_error 'cut.rec: ' ks-histo cut.rec
			[ ! -s refused.out ]
			assert_error 'standard input: ' ks-calib --offset 1 < <(cat cut.rec)
		done
	done
}

@test "a corrupt zstd frame is detected" {
	ks-read -z "$TRACES/sched-basic.dat" >s.rec
	printf '\125\125' | dd of=s.rec bs=1 seek=20000 conv=notrunc status=none
	assert_error 's.rec: ' ks-histo s.rec
}

@test "a message that declares an excessive size is refused before allocation" {
	require_plain_build
	pack_messages "$HEADER"
	{ cat s.rec && printf '\335\377\377\377\377'; } >array.rec
	{ cat s.rec && printf '\306\100\0\0\0' && head -c 1G /dev/zero; } | zstd -1 >bomb.rec
	ulimit -v 100000
	assert_error 'values or more; the limit is' ks-merge array.rec
	assert_error 'bytes or more; the limit is' ks-merge bomb.rec
}

# pack_with_symbols: marker-names.dat as a stream, with standard input as its packed kernel symbols.
pack_with_symbols() {
	local hex
	hex=$(od -An -v -tx1 | tr -d ' \n')
	ks-read "$TRACES/marker-names.dat" | records messages | grep -v '"name": "kallsyms"' >plain.json
	{
		head -n 1 plain.json
		echo "{\"type\":\"attachment\",\"machine\":0,\"name\":\"kallsyms\",\"data\":{\"hex\":\"$hex\"}}"
		tail -n +2 plain.json
	} | records pack
}

@test "an attachment that decompresses beyond the limit is refused" {
	require_plain_build
	head -c 600M /dev/zero | zstd -1 | pack_with_symbols >bomb.rec
	ulimit -v 400000
	assert_error 'bomb.rec: kallsyms of machine 0: decompressed size exceeds the limit' ks-dump bomb.rec
	ulimit -v 100000
	assert_error 'bomb.rec: kallsyms of machine 0: out of memory' ks-dump bomb.rec
}

@test "the symbols of many machines are spilled to disk and read back intact" {
	ks-read "$TRACES/marker-names.dat" -o symbols.rec
	ks-calib --offset 1h symbols.rec -o late.rec
	ks-filter --from 1h symbols.rec -o idle.rec
	# shellcheck disable=SC2046 # many operands
	ks-merge $(printf 'idle.rec %.0s' {1..80}) late.rec -o many.rec
	[ "$(stat -c %s many.rec)" -gt $((64 << 20)) ]
	ks-dump late.rec | grep -ao ' print: .*' >expected
	grep -aq tracing_mark_write expected
	ks-dump many.rec | grep -ao ' print: .*' | cmp - expected
	require_plain_build
	[ "$(measure_peak_kib ks-dump many.rec)" -lt 49152 ]
}

@test "the stored 1.1 sample keeps the keys that 1.1 added" {
	assert_equal "$(ks-merge "$ROOT/format/sample-1.1.rec" | records messages | jq -c 'select(.type? == "ksstream") |
		[.machines[0].formats_complete, .machines[0].windowed, .machines[1].salvaged,
		.streams[2].conversion, .streams[2].table_applied]')" '[true,true,true,"--hz 2.596GHz",true]'
}
