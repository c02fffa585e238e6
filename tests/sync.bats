#!/usr/bin/env bats
# ks-sync: real pairs of recordings, simulated clocks, and errors.
load setup

run_trials() {
	"$PYTHON" "$ROOT/tests/support/sync_trials.py" "$@"
}

# The timestamps of a stream's entries, in an order that both recordings of a pair share.
list_timestamps() {
	"$PYTHON" "$ROOT/tests/support/records.py" entries | sort -s -k3,3n -k5,5n | cut -d' ' -f1
}

# get_median_error REF.rec < STREAM
get_median_error() {
	list_timestamps | paste - <(list_timestamps <"$1") |
		awk '{ d = $1 - $2; printf "%.0f\n", d < 0 ? -d : d }' | sort -n |
		awk '{ errors[NR] = $1 } END { print errors[int(NR / 2)] }'
}

# pack_markers FILE: reads lines of "TS TEXT".
pack_markers() {
	awk '{ ts = $1; $1 = ""; printf "{\"ts\":%s,\"event\":\"print\",\"fields\":{\"buf\":\"%s\"}}\n", ts, substr($0, 2) }' |
		ks-pack -o "$1"
}

# print_series COUNT EXPRESSION: awk's values of the expression, for i from 1.
print_series() {
	awk "BEGIN { CONVFMT = OFMT = \"%.0f\"; for (i = 1; i <= $1; i++) print $2 }"
}

@test "mono and TSC recordings align to the local one within 3 us, with and without drift" {
	ks-read "$TRACES/pair-local.dat" -o ref.rec
	for name in pair-mono pair-x86-tsc; do
		for drift in 0 100; do
			ks-read "$TRACES/$name.dat" | ks-calib --drift "$drift" -o other.rec
			ks-sync ref.rec other.rec -o map.csv
			error=$(ks-calib --table map.csv other.rec | get_median_error ref.rec)
			echo "$name, $drift ppm: $error ns"
			[ "$error" -lt 3000 ]
		done
	done
}

@test "a known offset and drift are reported on standard error" {
	ks-read "$TRACES/sched-basic.dat" -o other.rec
	ks-calib --drift 250 --offset -3s other.rec | ks-sync - other.rec 2>report >map.csv
	assert_equal "$(head -n 1 map.csv)" ts,offset
	grep -q '^ks-sync: pairs: 3245 ' report
	grep -Eq '^ks-sync: offset: -300000000[01] ns' report
	grep -q '^ks-sync: drift: 250.000 ppm$' report
	grep -Eq '^ks-sync: error bound: [0-9] ns, ' report
}

@test "traces that overlap in part, or share only some events, are aligned" {
	ks-read "$TRACES/pair-local.dat" --to +1.2s -o ref.rec
	for filter in --from=+0.6s --event=sched_switch --cpu=1; do
		ks-read "$TRACES/pair-mono.dat" | ks-filter "$filter" -o other.rec
		offset=$(ks-sync ref.rec other.rec | sed -n '2s/.*,//p')
		[ "$offset" -gt 60540000 ] && [ "$offset" -lt 60565000 ] || assert_equal "$filter: $offset" 60553000
	done
}

@test "the table converts a clock that counts cycles to REF's unit" {
	ks-read "$TRACES/clock-tsc2nsec.dat" -o ns.rec
	ks-read --raw-ts "$TRACES/clock-tsc2nsec.dat" -o cycles.rec
	ks-sync ns.rec cycles.rec | ks-calib --table - cycles.rec -o converted.rec
	[ "$(get_median_error ns.rec <converted.rec)" -le 1 ]
	ks-merge ns.rec converted.rec >/dev/null
}

@test "the marker fit tolerates jitter, repeats, unmatched markers and outliers" {
	run_trials markers 25
}

@test "a single marker text suffices if its intervals are irregular" {
	run_trials irregular 15
}

@test "shared markers align two machines whose other events are unrelated" {
	print_series 8 'i * 30000000 " sync " i' | pack_markers markers.rec
	for name in a b; do
		ks-read "$TRACES/boot-$name.dat" -o boot.rec
		start=$(ks-info --format jsonl boot.rec | jq 'select(.kind == "stream").first')
		ks-calib --offset "$start" markers.rec | ks-merge boot.rec - -o "$name.rec"
		starts+=("$start")
	done
	assert_equal "$(ks-sync a.rec b.rec | sed -n '2s/.*,//p')" $((starts[0] - starts[1]))
}

@test "the true map lies within the bound of two-way messages, and no effect precedes its cause" {
	run_trials messages 30
}

@test "messages may be markers, distinguished by a text prefix" {
	# OTHER is 5 ms ahead, and each direction takes 100 us, which is then the error bound.
	{
		print_series 10 'i * 10000000 " send " i'
		print_series 10 'i * 10000000 + 200000 " recv " i'
	} | pack_markers ref.rec
	print_series 10 'i * 10000000 + 5100000 " recv " i "\n" i * 10000000 + 5100000 " send " i' | pack_markers other.rec
	run -0 --separate-stderr ks-sync --cause print=send --effect print=recv ref.rec other.rec
	assert_equal "$(xargs <<<"$output")" "ts,offset 15100000,-5000000 105100000,-5000000"
	# shellcheck disable=SC2154 # run sets it
	[[ $stderr == *'pairs: 20 '*'error bound: 10000'[23]' ns' ]]
}

@test "one-way, contradictory or too few messages are rejected" {
	local protocol=(--cause print=send --effect print=recv)
	print_series 10 'i * 1000000 " send " i' | pack_markers sends.rec
	print_series 10 'i * 1000000 + 50 " recv " i' | pack_markers receives.rec
	assert_error 'too few pairs.*both directions' ks-sync "${protocol[@]}" sends.rec receives.rec
	print_series 10 'i * 1000 " send " i "\n" i * 1000 + 100 " recv " i' | pack_markers ref.rec
	print_series 10 'i * 1000 + (i == 5) * 500 " recv " i "\n" i * 1000 + (i == 5) * 500 " send " i' | pack_markers other.rec
	assert_error 'fit no line.*effect precedes its cause' ks-sync "${protocol[@]}" ref.rec other.rec
	printf '%s\n' '0 send 1' '900 recv 1' | pack_markers ref.rec
	printf '%s\n' '400 recv 1' '500 send 1' | pack_markers other.rec
	assert_error 'too few pairs.*do not bound the rate' ks-sync "${protocol[@]}" ref.rec other.rec
}

@test "unrelated traces are rejected, even if a few bursts fit a line" {
	for pair in boot-a:boot-b kvm-host:kvm-2-host kvm-guest:kvm-2-guest boot-b:kvm-host \
		clock-tsc2nsec-on-local:kvm-guest kvm-2-guest:sched-basic arch-armhf-lost:arch-s390x-v6; do
		assert_error 'unrelated' ks-sync <(ks-read "$TRACES/${pair%:*}.dat") <(ks-read "$TRACES/${pair#*:}.dat")
		[ ! -s refused.out ]
	done
}

@test "too few pairs, random pairs, a clock step and periodic markers are rejected" {
	print_series 4 'i * 1000000 " sync " i' | pack_markers few.rec
	assert_error 'too few pairs: 4 ' ks-sync few.rec few.rec
	print_series 100 'i * 1000000 " sync " i' | pack_markers ref.rec
	print_series 100 '(i * i * i % 101) * 1000000 " sync " i' | pack_markers random.rec
	assert_error 'fit no line' ks-sync ref.rec random.rec
	print_series 100 'i * 1000000 + (i > 80) * 700000 " sync " i' | pack_markers step.rec
	assert_error 'no single line: from ts 81700000 ' ks-sync ref.rec step.rec
	print_series 100 'i * 1000000 " tick"' | pack_markers periodic.rec
	assert_error 'several lines' ks-sync periodic.rec periodic.rec
}

@test "--tolerance accepts pairs with larger residuals" {
	print_series 50 'i * 100000000 " sync " i' | pack_markers ref.rec
	print_series 50 'i * 100000000 + (i * i % 23 - 11) * 100000 " sync " i' | pack_markers other.rec
	assert_error 'fit no line.*--tolerance' ks-sync ref.rec other.rec
	ks-sync --tolerance 2ms ref.rec other.rec 2>&1 | grep 'pairs: 50 '
}

@test "an input on several clocks, a misspelt name and a single operand are rejected" {
	ks-read "$TRACES/instance-clocks.dat" -o mixed.rec
	ks-read "$TRACES/sched-basic.dat" -o a.rec
	assert_error 'mixed.rec: .*different clocks' ks-sync a.rec mixed.rec
	assert_error 'sched_switch' ks-sync --event sched_swich a.rec a.rec
	assert_error 'next_pid' ks-sync --cause sched_waking --effect sched_switch --key pid=next_pd a.rec a.rec
	assert_error 'key must name' ks-sync --cause sched_waking --effect sched_switch a.rec a.rec
	assert_error '17 fields; the limit is 16' ks-sync --key "$(seq -s , 17)" a.rec a.rec
	assert_error "nearest name is 'sched_waking'" ks-sync --cause sched_wakng --effect sched_switch --key next_pid a.rec a.rec
	assert_error 'both --cause and --effect' ks-sync --cause print a.rec a.rec
	assert_error 'needs two streams' ks-sync a.rec
}

@test "memory use is bounded over a million entries" {
	require_plain_build
	"$PYTHON" "$ROOT/tests/support/tracedat.py" repeat "$TRACES/sched-basic-v6.dat" 400 | ks-read -o a.rec
	ks-merge <(print_series 10 'i * 70000000000 " sync " i' | pack_markers -) a.rec -o ref.rec
	ks-calib --offset 5s ref.rec -o other.rec
	[ "$(measure_peak_kib ks-sync ref.rec other.rec -o map.csv)" -lt 32768 ]
	assert_equal "$(cut -d, -f2 map.csv | xargs)" "offset -5000000000 -5000000000"
}

@test "the two-clocks example aligns the two records of each marker" {
	"$ROOT/examples/clocks/two-clocks" "$TRACES/pair-local.dat" "$TRACES/pair-x86-tsc.dat" both.rec
	# Each marker was written to one buffer after the other, up to 0.5 ms apart.
	ks-filter --event print both.rec | ks-dump --format jsonl >markers.jsonl
	assert_equal "$(jq -s 'group_by(.fields.buf) | map(select((.[1].ts - .[0].ts) < 600000)) | length' markers.jsonl)" 10
}

@test "a workload that repeats at irregular intervals is aligned" {
	tracedat repeat "$TRACES/sched-basic-v6.dat" 30 | ks-read -o ref.rec
	ks-calib --offset 1ms ref.rec | ks-sync ref.rec - >table.csv
	assert_equal "$(cut -d , -f 2 table.csv | xargs)" "offset -1000000 -1000000"
}
