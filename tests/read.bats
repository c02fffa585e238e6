#!/usr/bin/env bats
# ks-read on intact files.
load recording

# list_columns COLUMNS [OPTION]... FILE: entries as one line; columns count from 1 as in records.py.
list_columns() {
	local columns=$1
	shift
	ks-read "$@" | records entries | cut -d ' ' -f "$columns" | paste -sd ,
}

# "ts cpu event" of each entry, with a mark's value after it.
list_entries() {
	ks-read "$@" | ks-dump --format jsonl |
		jq -r '"\(.ts) \(.cpu) \(.event)\(.fields.count // .fields.step // "")"' | paste -sd ,
}

# A stream's bytes from the end of ks-read's command, which names the reader, on.
strip_command() {
	local match word
	match=$(grep -abo -m 1 -E -- '--reader (native|libtracecmd)' "$1")
	word=${match#*:}
	tail -c +$((${match%%:*} + ${#word} + 1)) "$1"
}

@test "times, CPUs and pids of every file are those of trace-cmd report" {
	local file compared=0
	for file in "$TRACES"/*.dat ${CORPUS:+"$CORPUS"/public/*.dat}; do
		case ${file##*/} in
		# Intentionally invalid, or trace-cmd is incorrect: the tests below cover them.
		cut-* | damaged-* | *-truncated.dat | latency-* | *zlib* | foreign-* | no-* | sparse-cpus* | \
			page-encodings* | shift-s* | all-corrections* | tsc-* | clock-uptime*) continue ;;
		esac
		trace-cmd report -N -R -t "$file" 2>/dev/null |
			LC_ALL=C sed -nE 's/^.*-([0-9]+) +\[0*([0-9]+)\] *([0-9]+)\.?([0-9]*): .*/\3\4 \2 \1/p' |
			sed -E 's/^0+([0-9])/\1/' | sort >expected
		list_events "$file" | cut -d ' ' -f 1,3,4 | sort | cmp - expected
		compared=$((compared + $(wc -l <expected)))
	done
	[ "$compared" -gt 200000 ]
}

@test "both readers give the same entries" {
	local file compared=0
	for file in "$TRACES"/*.dat ${CORPUS:+"$CORPUS"/public/*.dat}; do
		case ${file##*/} in
		# Refused by both; not opened by libtracecmd; or its result is incorrect.
		cut-* | damaged-* | *-truncated.dat | latency-*) continue ;;
		*zlib* | foreign-*) continue ;;
		page-encodings* | shift-s* | all-corrections* | tsc-*) continue ;;
		esac
		ks-read --reader native "$file" | cat >native.rec
		# libtracecmd leaks a few bytes on some files.
		LSAN_OPTIONS=detect_leaks=0 ks-read --reader libtracecmd "$file" | cat >reference.rec
		strip_command native.rec >expected
		strip_command reference.rec | cmp - expected
		compared=$((compared + 1))
	done
	[ "$compared" -gt 55 ]
}

@test "a CPU's size may include its chunk count, as from trace-cmd 3.2 on" {
	local name
	for name in multi-buffer some-cpus-empty instance-only; do
		tracedat newer "$TRACES/$name.dat" >newer.dat
		run -1 cmp -s newer.dat "$TRACES/$name.dat"
		ks-read <"$TRACES/$name.dat" >expected
		ks-read <newer.dat >actual
		cmp actual expected
	done
}

@test "the file version and compression do not change the entries" {
	local name
	ks-read "$TRACES/sched-basic.dat" | records entries >expected
	assert_equal "$(wc -l <expected)" 3245
	for name in v6 v7-none zlib; do
		ks-read "$TRACES/sched-basic-$name.dat" | records entries | cmp - expected
	done
}

@test "unknown options, and gpuvis's use of option 8, change no entry" {
	list_columns 1- "$TRACES/sched-native-v6.dat" >expected
	list_columns 1- "$TRACES/foreign-options-v6.dat" | cmp - expected
}

@test "every page encoding gives the kernel's time, and no loss flag is missed" {
	local name high=$(((1 << 60) + (1 << 59)))
	for name in page-encodings page-encodings-be32; do
		assert_equal "$(list_events "$TRACES/$name.dat" | cut -d ' ' -f 1 | xargs)" \
			"1000 1055 $(((1 << 30) + 1055)) $((1 << 31)) $((1 << 32)) $((1 << 33)) $((1 << 34)) $((1 << 35)) $((1 << 37)) $((high - 5)) $((high + 5))"
		assert_equal "$(list_entries "$TRACES/$name.dat" | grep -Eo 'lost-?[0-9]+' | xargs)" \
			"lost7 lost-1 lost9 lost9 lost11"
	done
}

@test "recorded corrections are exact, also where trace-cmd's are not" {
	assert_equal "$(list_columns 1 "$TRACES/shift-stepped.dat")" 600,1100,1605,2200,2700,2710,3100,4100
	assert_equal "$(list_columns 1 "$TRACES/shift-interpolated.dat")" 551,1100,1656,2200,2651,2660,3101,4001
	assert_equal "$(list_columns 1 "$TRACES/shift-scaling-overflow.dat")" 1000000000000
	assert_equal "$(list_columns 1,2 "$TRACES/all-corrections.dat")" "4993 0,4993 1"
	assert_equal "$(list_columns 1 "$TRACES/tsc-shift-33.dat")" 125000000000
	assert_equal "$(list_columns 1 "$TRACES/tsc-mult-high-bit.dat")" 750000000000,750000000000
	assert_equal "$(list_columns 1 --raw-ts "$TRACES/all-corrections.dat")" 1000,1000
}

@test "sparse CPUs, and files without a top buffer or a CPU count, are read" {
	assert_equal "$(list_columns 1,3 "$TRACES/sparse-cpus.dat")" "5 1,6 3"
	assert_equal "$(list_columns 1,2 "$TRACES/no-top-buffer.dat")" "5 0"
	assert_equal "$(list_columns 1,3 "$TRACES/no-cpu-count.dat")" "5 0,6 1"
}

@test "a stream has its clock's unit" {
	list_units() { ks-read "$@" | records messages | jq -r 'select(.type? == "ksstream").streams[].unit'; }
	assert_equal "$(list_units "$TRACES/clock-mono.dat")" ns
	assert_equal "$(list_units "$TRACES/clock-x86-tsc.dat")" cycles
	assert_equal "$(list_units "$TRACES/clock-uptime.dat")" ns
	assert_equal "$(list_units --raw-ts "$TRACES/clock-uptime.dat")" jiffies
	assert_equal "$(list_units "$TRACES/clock-counter.dat")" counts
	assert_equal "$(list_units "$TRACES/clock-tsc2nsec.dat")" ns
	assert_equal "$(list_units --raw-ts "$TRACES/clock-tsc2nsec.dat")" cycles
}

@test "a tick of the uptime clock is 1/100 s" {
	local file=$TRACES/clock-uptime.dat
	trace-cmd report -N -R -t "$file" | sed -nE 's/^.*\[[0-9]+\] *0\.0*([0-9]+): .*/\10000000/p' | paste -sd , >expected
	grep -q '^123400000000,' expected
	list_columns 1 "$file" | cmp - expected
	ks-read --raw-ts "$file" | ks-calib --hz 100 | records entries | cut -d ' ' -f 1 | paste -sd , | cmp - expected
	ks-read "$file" -o t.rec
	assert_error 'converted this clock to nanoseconds already' ks-calib --hz 250 t.rec
}

@test "an instance that counts nanoseconds under the label uptime is not scaled" {
	printf '%s\n' 'clock uptime' 'stats 0 read=1' '0 5000000000' | tracedat pages >t.dat
	assert_equal "$(list_columns 1 t.dat)" 5000000000
}

@test "the header's span is the first and last event of each CPU" {
	local file=$TRACES/kvm-host.dat
	assert_equal "$(ks-read "$file" | records messages | jq -r 'select(.type? == "ksstream").streams[0].cpus[].span[]')" \
		"$(paste -d '\n' <(trace-cmd report --first-event -t "$file") <(trace-cmd report --last-event -t "$file") |
			awk '/event:/ { sub(/\./, "", $NF); print $NF }')"
}

@test "--buffer selects buffers by name" {
	assert_equal "$(list_events --buffer irqs "$TRACES/multi-buffer.dat" | wc -l)" \
		"$(trace-cmd report -N "$TRACES/multi-buffer.dat" | grep -c '^ *irqs:')"
	assert_equal "$(list_events --buffer top --buffer timers --buffer irqs "$TRACES/multi-buffer.dat" | wc -l)" 3858
	assert_error "no buffer 'irq'; it has top, timers, irqs" ks-read --buffer irq "$TRACES/multi-buffer.dat"
}

@test "a gap is marked where it opens and where it ends" {
	tracedat pages >t.dat <<-EOF
		0 10,20
		0 - lost=3
		0 50 lost=4
		0 - lost=9
		1 30 lost=-1
		1 70
	EOF
	assert_equal "$(list_entries t.dat)" "10 0 e,10 1 lost_begin,20 0 e,20 0 lost_begin,30 1 lost-1,30 1 e,50 0 lost7,50 0 e,50 0 lost_begin,70 0 lost9,70 1 e"
}

@test "a clock that steps back is held, and the CPU's order kept" {
	printf '0 100,300,200,250\n0 280,400\n1 260\n' | tracedat pages >t.dat
	assert_equal "$(list_entries t.dat)" "100 0 e,260 1 e,300 0 e,300 0 clock_held100,300 0 e,300 0 e,300 0 e,400 0 e"
	assert_equal "$(ks-read t.dat | ks-dump --format jsonl | jq '.fields.v // empty' | xargs)" "0 6 1 2 3 4 5"
}

@test "an event without a format is preserved" {
	echo '0 10,20' | tracedat pages | LC_ALL=C sed 's/ID: 300/ID: 301/' >t.dat
	assert_equal "$(list_columns 1,5 t.dat)" "10 300,20 300"
}

@test "a newline in a task's name does not affect other names" {
	assert_equal "$(ks-read "$TRACES/marker-names.dat" | ks-dump --format jsonl |
		jq -cs 'map(select(.pid == 251 or .pid == 254).comm) | unique')" '["new\nline","ta\tb"]'
}

@test "a pipe gives the same entries as a file" {
	list_columns 1- "$TRACES/multi-buffer.dat" >expected
	list_columns 1- < <(cat "$TRACES/multi-buffer.dat") | cmp - expected
}

@test "a window includes its bounds, and clamps the gaps that cross them" {
	printf '0 10\n0 40,50,60 lost=1\n0 90 lost=2\n1 5\n1 15 lost=3\n1 30,70,71\n' | tracedat pages >t.dat
	assert_equal "$(list_entries --from 30 --to 70 t.dat)" \
		"30 0 lost_begin,30 1 e,40 0 lost1,40 0 e,50 0 e,60 0 e,60 0 lost_begin,70 0 lost2,70 1 e"
	assert_equal "$(list_entries --from +75 --to +76 t.dat)" "80 0 lost_begin,81 0 lost2"
	list_entries --from 91 t.dat >none
	assert_equal "$(cat none)" ""
	assert_error 'is after --to' ks-read --from 20 --to 10 t.dat
}

@test "seeking gives the entries that filtering by time gives" {
	local name from
	RANDOM=5
	for name in lost-events kvm-host kvm-guest multi-buffer-v6 arch-ppc64el-lost; do
		ks-read "$TRACES/$name.dat" -o full.rec
		for _ in 1 2 3 4 5 6; do
			from=$((RANDOM * 20))
			set -- --from "+${from}us" --to "+$((from + RANDOM))us"
			ks-filter "$@" full.rec | records entries >expected
			ks-read "$@" "$TRACES/$name.dat" | records entries | tee -a all | cmp - expected
		done
	done
	[ "$(wc -l <all)" -gt 5000 ]
}

@test "seeking is correct after a large backward clock step" {
	{ seq 1000 10 1990 && seq 0 10 990 && seq 2000 10 2990; } | sed 's/^/0 /' | tracedat pages >t.dat
	assert_equal "$(list_columns 1 --from 1500 --to 1520 t.dat)" 1500,1510,1520
}

@test "a window equals ks-filter's on random recordings with clock jumps, shifts and loss" {
	run -0 --separate-stderr "$PYTHON" "$ROOT/tests/support/seek_trials.py" 1 60
	[ "$output" -gt 5000 ]
}

@test "--from skips pages only if the clock cannot step back" {
	local clock
	for clock in mono local; do
		{ echo "clock $clock" && seq 1000 10 2990 | sed 's/^/0 /'; } | tracedat pages >"$clock.dat"
		# Only a reader that decodes this early page fails.
		dd if=/dev/zero of="$clock.dat" bs=4096 seek=20 count=1 conv=notrunc status=none
	done
	assert_equal "$(list_columns 1 --from 2980 mono.dat)" 2980,2990
	assert_error 'page at byte 81920 is damaged' ks-read --from 2980 local.dat
}

@test "4,096 CPUs are merged in order" {
	seq 0 4095 | awk '{ print $1, 5000 - $1 "," 9000 }' | tracedat pages >t.dat
	assert_equal "$(list_columns 3 t.dat)" "$({ seq 4095 -1 0 && seq 0 4095; } | paste -sd ,)"
}

@test "ten times the events need no more memory" {
	require_plain_build
	tracedat repeat "$TRACES/sched-basic-v6.dat" 40 >small.dat
	tracedat repeat "$TRACES/sched-basic-v6.dat" 400 >large.dat
	assert_equal "$(ks-read large.dat | ks-histo --bins 1 --format jsonl | jq .count)" $((3245 * 400))
	local small large
	small=$(measure_peak_kib ks-read small.dat)
	large=$(measure_peak_kib ks-read large.dat)
	[ "$large" -lt $((small + 1024)) ]
	[ "$large" -lt 32768 ]
}

@test "the large traces have their known numbers of events" {
	require_corpus
	require_plain_build
	count_entries() { ks-read "$CORPUS/big/$1.dat" | ks-histo --bins 1 --format jsonl | jq .count; }
	assert_equal "$(count_entries big-mixed) $(count_entries big-sched) $(count_entries cpus64)" "5031692 9533636 1303560"
}

@test "a recording is not overwritten by its own stream, but a stream may be rewritten in place" {
	cp "$TRACES/sparse-cpus.dat" t.dat
	assert_error 't.dat: is both the input and the output' ks-read t.dat -o ./t.dat
	cmp t.dat "$TRACES/sparse-cpus.dat"
	ks-read t.dat -o t.rec
	assert_error 'is both the input and the output' ks-histo t.rec -o t.rec
	ks-calib --offset 10 t.rec -o t.rec
	assert_equal "$(records entries <t.rec | cut -d ' ' -f 1 | xargs)" "15 16"
}

@test "zero pages that pad an instance to the top buffer's page size are not damage" {
	ks-read "$TRACES/subbuf-top16k-instance4k.dat" -o t.rec
	assert_equal "$(ks-info --format jsonl t.rec | jq -r 'select(.kind == "stream") | "\(.count) \(.gaps)"' | xargs)" "64 0 27 0"
	ks-info --check t.rec
}

@test "a split file does not have the unit cycles, since it may hold nanoseconds" {
	trace-cmd split -i "$TRACES/clock-tsc2nsec.dat" -o split.dat 0
	ks-read split.dat.1 -o split.rec 2>note
	grep -F 'ks-calib --hz 1GHz if the file was split from a --tsc2nsec recording' note
	assert_equal "$(ks-info --format jsonl split.rec | jq -r 'select(.kind == "stream").unit')" counts
	run -1 ks-info --check split.rec
	list_columns 1 "$TRACES/clock-tsc2nsec.dat" >expected
	ks-calib --hz 1GHz split.rec | tee converted.rec | records entries | cut -d ' ' -f 1 | paste -sd , | cmp - expected
	ks-info --check converted.rec
}
