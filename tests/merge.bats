#!/usr/bin/env bats
# ks-merge.
load setup

# write_stream NAME TS...: a stream with these times.
write_stream() {
	local name=$1
	shift
	printf '%s 0 0 1 7 255 \n' "$@" | records write rows >"$name"
}

list_merged() {
	ks-merge "$@" | records entries | cut -d ' ' -f 1,2 | paste -sd ,
}

@test "the earlier operand wins a tie, and streams are numbered in operand order" {
	write_stream a 1 5 5 9
	write_stream b 5 6
	assert_equal "$(list_merged a b)" "1 0,5 0,5 0,5 1,6 1,9 0"
	assert_equal "$(list_merged b - <a)" "1 1,5 0,5 1,5 1,6 0,9 1"
}

@test "merging merged streams equals merging them all at once" {
	local name
	for name in multi-buffer sched-basic empty; do
		ks-read "$TRACES/$name.dat" -o "$name"
	done
	ks-merge multi-buffer empty sched-basic multi-buffer | ks-dump >expected
	ks-merge multi-buffer empty | ks-merge - sched-basic multi-buffer | ks-dump | cmp - expected
}

@test "clocks with different units are refused, with the conversion command" {
	ks-read "$TRACES/clock-x86-tsc.dat" -o tsc.rec
	ks-read "$TRACES/clock-mono.dat" -o mono.rec
	ks-read --raw-ts "$TRACES/clock-uptime.dat" -o uptime.rec
	assert_error 'tsc.rec: .*cycles.*ks-calib --hz' ks-merge mono.rec tsc.rec
	assert_error 'uptime.rec: .*jiffies.*ks-calib --hz' ks-merge uptime.rec mono.rec
	assert_error 'jiffies|cycles' ks-merge tsc.rec uptime.rec
	ks-read "$TRACES/pair-x86-tsc.dat" -o mislabelled.rec
	assert_error 'mislabelled.rec: .*ks-calib --hz' ks-merge mono.rec mislabelled.rec
	ks-merge tsc.rec tsc.rec >both.rec
	ks-calib --hz 2596000000 tsc.rec | ks-merge - mono.rec >fixed.rec
}

@test "inputs that do not overlap are merged with a note" {
	ks-read "$TRACES/boot-a.dat" -o a.rec
	ks-calib --offset 1h a.rec -o later.rec
	assert_equal "$(ks-merge a.rec later.rec 2>note | records entries | wc -l)" $((2 * 1315))
	grep -q 'a.rec.*later.rec.*overlap' note
	ks-merge a.rec a.rec 2>note >/dev/null
	[ ! -s note ]
}

@test "buffers that use different clocks get a note" {
	ks-read "$TRACES/instance-clocks.dat" 2>read.note | ks-merge 2>merge.note >/dev/null
	grep -q 'clock' read.note
	grep -q 'clock' merge.note
}

@test "a thousand inputs are merged, under the usual limit on open files" {
	ks-read "$TRACES/sparse-extend.dat" -o one.rec
	ulimit -Sn 512
	# shellcheck disable=SC2046 # a thousand operands
	ks-merge $(printf 'one.rec %.0s' {1..1000}) | records entries | cut -d ' ' -f 1,2 >actual
	records entries <one.rec | awk '{ for (s = 0; s < 1000; s++) print $1, s }' | cmp - actual
}

@test "an input's header is not kept once it is merged" {
	require_plain_build
	printf '{"type":"ksstream","version":[1,0],"machines":[{"formats":[0]}],"streams":[],
		"formats":[{"id":1,"system":"s","name":"e","text":"%01000000d"}]}' 0 | tr -d '\n' |
		cat - <(printf '\n{"type":"end","count":0}\n') | records pack >wide.rec
	# shellcheck disable=SC2046 # a hundred operands
	[ "$(measure_peak_kib ks-merge $(printf 'wide.rec %.0s' {1..100}))" -lt 32768 ]
}

@test "more streams than the limit are refused" {
	echo '1 9999 0 1 7 255' | records write rows >wide.rec
	assert_error 'the limit is 16384' ks-merge wide.rec wide.rec
}

@test "branches of one tee do not deadlock, whatever their lag" {
	tracedat repeat "$TRACES/sched-basic-v6.dat" 100 | ks-read -o whole.rec
	mkfifo left right
	tee left <whole.rec >right 3>&- &
	timeout 60 ks-merge left <(ks-calib --offset 1h right) >late.rec
	cmp <(ks-dump --format csv late.rec) <(ks-merge whole.rec <(ks-calib --offset 1h whole.rec) | ks-dump --format csv)
	tee left <whole.rec >right 3>&- &
	timeout 60 ks-merge left right >level.rec
	cmp <(ks-dump --format csv level.rec) <(ks-merge whole.rec whole.rec | ks-dump --format csv)
}

@test "compressed or empty branches of one tee do not deadlock" {
	tracedat repeat "$TRACES/sched-basic-v6.dat" 100 | ks-read -o whole.rec
	mkfifo left right
	tee left <whole.rec >right 3>&- &
	timeout 60 ks-merge <(ks-calib -z --offset 1h left) <(ks-merge -z right) >late.rec
	assert_equal "$(ks-histo --bins 2 --format jsonl late.rec | jq .count | xargs)" "324500 324500"
	tee left <whole.rec >right 3>&- &
	timeout 60 ks-merge <(ks-filter --pid 99999 left) right >half.rec
	assert_equal "$(ks-histo --bins 1 --format jsonl half.rec | jq .count)" 324500
}

@test "the pipes of a wide merge keep their default capacity, and those of a narrow one grow" {
	get_capacities() { "$PYTHON" "$ROOT/tests/support/pipe_capacity.py" "$@"; }
	[ "$(getconf PAGESIZE)" = 4096 ] || skip "the default capacity of a pipe is not 64 KiB"
	tracedat repeat "$TRACES/sched-basic-v6.dat" 25 | ks-read -o in.rec
	[ "$(wc -c <in.rec)" -gt $((4 << 20)) ]
	# 40 branches of three pipes. At 1 MiB each, they would take twice the default quota.
	assert_equal "$(get_capacities in.rec 40 2)" "$((40 * 3 * 64)) 64"
	assert_equal "$(get_capacities in.rec 2 2)" "$((2 * 3 * 1024)) 1024"
}

@test "a failed input fails the merge and all after it" {
	ks-read "$TRACES/sched-basic.dat" -o good.rec
	pipeline() { ks-merge good.rec <(ks-read "$TRACES/damaged-chunk.dat") | ks-histo; }
	set +o pipefail
	assert_error 'ks-histo: .*(no end message|failed)' pipeline
	[ ! -s refused.out ]
}
