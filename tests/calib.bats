#!/usr/bin/env bats
# ks-calib: formulas, order, the header, and CSV table variants.
load setup

list_entries() {
	"$PYTHON" "$ROOT/tests/support/records.py" entries
}

run_trials() {
	"$PYTHON" "$ROOT/tests/support/clock_trials.py" "$@"
}

# pack_timestamps TS...: a stream with one entry at each time.
pack_timestamps() {
	printf '{"ts":%s}\n' "$@" | ks-pack
}

list_timestamps() {
	list_entries | awk '$5 >= 0 { print $1 }' | xargs
}

# map_timestamps OPTION...: what the times 1000, 2000 and 3001 become.
map_timestamps() {
	pack_timestamps 1000 2000 3001 | ks-calib "$@" | list_timestamps
}

# query_stream FILTER: reads the first stream's part of the header with jq.
query_stream() {
	"$PYTHON" "$ROOT/tests/support/records.py" messages | jq -c "select(.streams?).streams[0] | $1"
}

# assert_tables_refused: each line of standard input is a table, a bar, and the expected error.
assert_tables_refused() {
	local table cause
	pack_timestamps 1 >in.rec
	while IFS='|' read -r table cause; do
		printf '%b' "$table" >map.csv
		assert_error "map.csv: $cause" ks-calib --table map.csv in.rec
	done
}

@test "an offset moves every entry and the span, and nothing else" {
	ks-read "$TRACES/lost-overwrite.dat" -o in.rec
	ks-calib --offset -1.5ms in.rec -o out.rec
	diff <(list_entries <out.rec) <(list_entries <in.rec | awk '{ $1 = sprintf("%.0f", $1 - 1500000); print }')
	assert_equal "$(query_stream '[.cpus[].span[] + 1500000]' <out.rec)" "$(query_stream '[.cpus[].span[]]' <in.rec)"
}

@test "each formula gives the value of the manual's arithmetic" {
	assert_equal "$(map_timestamps --offset -2us)" "-1000 0 1001"
	assert_equal "$(map_timestamps --tsc 3,1)" "1500 3000 4501"
	assert_equal "$(map_timestamps --tsc 3,1,-1us)" "500 2000 3501"
	assert_equal "$(map_timestamps --hz 2.5GHz)" "400 800 1200"
	assert_equal "$(map_timestamps --hz 19.2e6)" "52083 104166 156302"
	assert_equal "$(map_timestamps --drift 1500)" "1000 2001 3004"
	assert_equal "$(map_timestamps --drift -0.5ppm)" "1000 1999 3000"
	assert_equal "$(map_timestamps --anchor 2us --drift 1500)" "998 2000 3002"
}

@test "a decimal point without a unit is seconds in --anchor, and refused in an offset" {
	assert_equal "$(map_timestamps --anchor 0.000002 --drift 1500)" "998 2000 3002"
	pack_timestamps 1 >in.rec
	for option in --offset=1.5 --set-offset=1.5 --tsc=1,0,1.5; do
		assert_error "'1.5' needs a unit" ks-calib "$option" in.rec
	done
}

@test "options apply in the order given" {
	assert_equal "$(map_timestamps --offset 10 --tsc 2,0)" "2020 4020 6022"
	assert_equal "$(map_timestamps --tsc 2,0 --offset 10)" "2010 4010 6012"
}

@test "--set-offset replaces the offsets of earlier stages, also across a conversion" {
	assert_equal "$(pack_timestamps 1000 | ks-calib --offset 5 | ks-calib --offset 7 | ks-calib --set-offset 3 | list_timestamps)" 1003
	assert_equal "$(pack_timestamps 1000 | ks-calib --set-offset 5 | ks-calib --set-offset 5 | list_timestamps)" 1005
	assert_equal "$(pack_timestamps 1000 | ks-calib --offset 100 --hz 2GHz | ks-calib --set-offset 0 | list_timestamps)" 500
	ks-merge <(pack_timestamps 1000 | ks-calib --offset 500) <(pack_timestamps 1200) -o merged.rec
	assert_equal "$(ks-calib --set-offset 1 merged.rec | list_timestamps)" "1001 1201"
}

@test "every formula agrees with unbounded integers, or reports overflow" {
	run_trials formulas 300
	run_trials recorded 100
}

@test "per-CPU tables and shifted streams are ordered as by a stable sort" {
	run_trials order 10
}

@test "a shift of one stream equals shifting it before the merge" {
	ks-read "$TRACES/multi-buffer.dat" -o a.rec
	ks-read "$TRACES/sched-basic.dat" -o b.rec
	for offset in 35.5s 1h -1h; do
		diff <(ks-merge a.rec b.rec | ks-calib --stream 3 --offset "$offset" | list_entries) \
			<(ks-calib --offset "$offset" b.rec | ks-merge a.rec - | list_entries)
	done
}

@test "an hour's shift spills to disk in flat memory, and a small one needs no disk" {
	"$PYTHON" "$ROOT/tests/support/tracedat.py" repeat "$TRACES/sched-basic-v6.dat" 300 | ks-read -o a.rec
	ks-merge a.rec a.rec -o both.rec
	mkdir spill
	assert_equal "$(TMPDIR=spill ks-calib --stream 0 --offset 1h both.rec | ks-dump --format csv | cksum)" \
		"$(ks-calib --offset 1h a.rec | ks-merge - a.rec | ks-dump --format csv | cksum)"
	assert_equal "$(ls -A spill)" ""
	TMPDIR=missing ks-calib --stream 0 --offset 1ms both.rec >/dev/null
	TMPDIR=missing assert_error 'cannot make a temporary file' ks-calib --stream 0 --offset 1h both.rec
	require_plain_build
	[ "$(measure_peak_kib ks-calib --stream 0 --offset 1h both.rec)" -lt 32768 ]
}

@test "a drift keeps the buffers of one machine together" {
	printf '{"ts":%s,"stream":%s,"machine":0}\n' 0 0 1000000 1 1000000 0 | ks-pack -o in.rec
	assert_equal "$(ks-calib --drift 100 in.rec | list_timestamps)" "0 1000100 1000100"
	assert_equal "$(ks-calib --drift 100 --stream 1 in.rec | list_timestamps)" "0 1000000 1000000"
}

@test "--recorded gives the crafted files' known times" {
	list_corrected() {
		ks-read --raw-ts "$TRACES/$1.dat" | ks-calib --recorded | list_timestamps
	}
	assert_equal "$(list_corrected shift-stepped)" "600 1100 1605 2200 2700 2710 3100 4100"
	assert_equal "$(list_corrected shift-interpolated)" "551 1100 1656 2200 2651 2660 3101 4001"
	assert_equal "$(list_corrected shift-scaling-overflow)" 1000000000000
	assert_equal "$(list_corrected all-corrections)" "4993 4993"
	assert_equal "$(list_corrected tsc-shift-33)" 125000000000
	assert_equal "$(list_corrected tsc-mult-high-bit)" "750000000000 750000000000"
}

@test "--raw-ts and --recorded give what plain ks-read gives" {
	for name in kvm-guest kvm-host clock-date clock-ts-offset-neg clock-tsc2nsec lost-overwrite; do
		ks-read --raw-ts "$TRACES/$name.dat" | ks-calib --recorded -o corrected.rec
		ks-read "$TRACES/$name.dat" -o plain.rec
		diff <(list_entries <corrected.rec) <(list_entries <plain.rec)
		assert_equal "$(query_stream 'del(.calibrations)' <corrected.rec)" "$(query_stream 'del(.calibrations)' <plain.rec)"
	done
}

@test "--recorded matches ks-read with gaps and non-monotonic clocks" {
	run_trials raw 150
}

@test "no correction is applied twice" {
	ks-read "$TRACES/clock-tsc2nsec.dat" -o plain.rec
	ks-read --raw-ts "$TRACES/clock-tsc2nsec.dat" -o raw.rec
	diff <(ks-calib --recorded plain.rec 2>note | list_entries) <(list_entries <plain.rec)
	diff <(ks-calib --recorded --recorded raw.rec | list_entries) <(list_entries <plain.rec)
	ks-calib --recorded plain.rec 2>&1 >/dev/null | grep -q 'changes nothing'
	assert_error 'converted this clock.*--raw-ts' ks-calib --tsc 3,3 plain.rec
	assert_error "'--hz 2G' has converted" ks-calib --hz 2G --recorded raw.rec
	ks-calib --hz 2G raw.rec -o converted.rec
	assert_error "'--hz 2G' has converted" ks-calib --hz 2G converted.rec
}

@test "a conversion makes cycles nanoseconds; before it, times with units are refused" {
	ks-read "$TRACES/clock-x86-tsc.dat" -o cycles.rec
	assert_equal "$(ks-calib --offset 5 cycles.rec | query_stream .unit)" '"cycles"'
	assert_equal "$(ks-calib --hz 2.596GHz --offset 1ms cycles.rec | query_stream '.unit // "ns"')" '"ns"'
	assert_error 'clock counts cycles' ks-calib --offset 1ms cycles.rec
	printf 'ts,offset (us)\n0,1\n' >map.csv
	assert_error 'clock counts cycles' ks-calib --table map.csv cycles.rec
}

@test "after ks-sched, only a shift of the whole machine is allowed" {
	ks-read "$TRACES/multi-buffer.dat" | ks-sched -o waits.rec
	printf 'ts,offset\n0,7\n9,7\n' >flat.csv
	printf 'ts,offset\n0,7\n9,8\n' >sloped.csv
	printf 'ts,offset,cpu\n0,7,1\n' >cpu.csv
	ks-calib --offset 1s --table flat.csv waits.rec >/dev/null
	for option in --drift=1 --hz=2G --tsc=3,1 --table=sloped.csv --table=cpu.csv; do
		assert_error 'falsify the durations' ks-calib "$option" waits.rec
	done
	assert_error "buffers apart" ks-calib --stream 1 --offset 5 waits.rec
}

@test "overflow and maps that run backwards are errors" {
	pack_timestamps 1000 9223372036854775000 >in.rec
	assert_error 'in.rec: stream 0: --offset 1us: .*overflows.* 9223372036854775000' ks-calib --offset 1us in.rec
	assert_error 'overflows' ks-calib --hz 1 in.rec
	assert_error 'runs backwards' ks-calib --drift -1000000 in.rec
	printf 'ts,offset\n1000,0\n2000,-1001\n' >map.csv
	assert_error 'map.csv: lines 2 and 3: the map runs backwards' ks-calib --table map.csv in.rec
}

@test "bad options are refused by name" {
	pack_timestamps 1 >in.rec
	assert_error "tsc: '64' is not" ks-calib --tsc 1,64 in.rec
	assert_error "tsc: '4294967296' is not" ks-calib --tsc 4294967296,1 in.rec
	assert_error 'not MULT,SHIFT' ks-calib --tsc 5 in.rec
	assert_error 'above 0' ks-calib --hz 0 in.rec
	assert_error 'not a number like' ks-calib --hz 2,5GHz in.rec
	assert_error 'more than 18 digits' ks-calib --drift 1e99 in.rec
	assert_error 'one --anchor for each --drift' ks-calib --anchor 5 in.rec
	assert_error 'no stream 1; the last is 0' ks-calib --stream 1 --offset 1 in.rec
}

@test "a table is interpolated, rounded down, and extrapolated at both ends" {
	printf 'ts,offset\n1500,0\n2000,-100\n2500,1\n' >map.csv
	assert_equal "$(map_timestamps --table map.csv)" "1100 1900 3103"
	assert_equal "$(map_timestamps --table <(printf 'ts,offset\n5,7'))" "1007 2007 3008"
}

@test "a slope is not extrapolated far beyond its rows" {
	ks-read "$TRACES/why-blocked.dat" -o in.rec
	printf 'ts,offset\n14,100\n16,200\n' >map.csv
	assert_error "lines 2 and 3 cover ts 14 to 16, .* 1000 times .*'ts \(s\)'" ks-calib --table map.csv in.rec
	assert_equal "$(pack_timestamps 2016 | ks-calib --table map.csv | list_timestamps)" 102216
	assert_error 'timestamp 2017 ' ks-calib --table map.csv <(pack_timestamps 2017)
	assert_error 'timestamp -1987 ' ks-calib --table map.csv <(pack_timestamps -1987)
	# This stream has no time range in its header.
	assert_error 'timestamp 2017 ' ks-calib --table map.csv <(echo '2017 0 0 1 7 255' | records write rows)
	assert_error 'lines 3 and 4 ' ks-calib --table <(printf 'ts,offset,cpu\n0,0,\n14,1,1\n16,2,1\n') in.rec
	assert_error 'lines 3 and 4 .* 1000000 times' \
		ks-calib --table <(printf 'ts,offset\n0,0\n15s,0\n15000000001,1ms\n') in.rec
	assert_equal "$(pack_timestamps 15000000000 | ks-calib --table <(printf 'ts (s),offset\n14,100\n16,200\n') | list_timestamps)" 15000000150
	assert_equal "$(pack_timestamps 15000000000 | ks-calib --table <(printf 'ts,offset\n14,100\n16,100\n') | list_timestamps)" 15000000100
}

@test "all CSV dialects and number notations give the same table" {
	local table
	while IFS= read -r table; do
		printf '%b' "$table" >map.csv
		assert_equal "$table: $(map_timestamps --table map.csv)" "$table: 999 2000 3002"
	done <<-'END'
		\xef\xbb\xbfts,offset\r\n1000,-1\r\n1001000,999\r\n
		ts,offset\r1000,-1\r1001000,999
		Clock map, "lab"\n\n OFFSET ; Ts ;note\n999;1.001.000;late\n;;\n\xe2\x88\x921;1\xc2\xa0000\n
		sep=,\n"ts","offset",\n"1,000",-1.0,\n# checked\n"1,001,000",+999,\n
		ts (us)\toffset [ns]\tCPU\n1\t-1\tall\n1001\t999\t\n
		offset_us;ts\n-0,001;1us\n0,999;1.001,0 us\n
		ts (ms);offset (us)\n0.001;-0.001\n1.001;0.999\n
		ts (ms)\toffset\n1us\t-1\n1.001\t999\n
		ts (ms),offset\n0.001,-1\n1.001,999\n
		ts,offset,score,note\n1000,-1,7,"two\nlines, 2"\n1001000,999,8,5" disk\n
		Run,"A\nts;offset\n1000;-1\n1001000;999
		,ts,offset\n0,1.000E+03,-1.000000e+00\n1,1.001000E+06,9.99e2\n
		ts,offset\n1000,-1\nts,offset\n1000,-1\n1001000,999\n
	END
}

@test "a table that could be misread is refused, with its line and the cause" {
	assert_tables_refused <<-'END'
		|no table: it is empty
		1000,5\n|no line has the headings
		ts,offset\n|the table has no rows
		\xff\xfet\0s\0|this is UTF-16
		ts,offset\n\n1.37101E+10,5\n|line 3: ts: .*scientific notation
		ts,offset\r\n6.903546135,5\r\n|line 2: ts: .*not whole nanoseconds
		ts,offset\n1,1.000\n|line 2: offset: .*not whole nanoseconds
		ts;offset (us)\n1;1,500\n|line 2: offset: .*decimals or thousands
		ts,offset\n1,000,5\n|line 2: 3 cells under 2 headings
		ts,offset\n1,\n|line 2: offset: the cell is empty
		ts,offset\n#N/A,5\n|line 2: ts: '#N/A' is not a time
		ts,offset\n1,5\n1,6\n|lines 2 and 3 give two offsets
		ts,offset,Offset\n|line 1: two columns are called offset
		ts,offset,cpu_id\n1,5,0\n|line 1: if column 'cpu_id' holds CPU ids
		ts,offset,guest_cpu\n1,5,0\n|line 1: if column 'guest_cpu' holds CPU ids
		ts;Host Core;offset\n1;0;5\n|line 1: if column 'Host Core' holds CPU ids
		ts,offset,offset_unit\n1,5,us\n|line 1: if column 'offset_unit' holds the unit
		stream,ts,offset\n1,1,5\n|line 1: if column 'stream' selects streams
		ts,offset,cpu\n1,5,-1\n|line 2: cpu: '-1' is not a CPU
		ts,offset,unit\n1,5,us\n|line 2: unit: 'us' is not
	END
}

@test "a mark that may separate decimals or thousands is refused" {
	assert_tables_refused <<-'END'
		ts;offset (ns)\n14.000.000.000;1.000\n|line 2: offset: in '1.000' .*thousands.*'14.000.000.000' on line 2
		ts,offset (ns)\n1,1.000\n|line 2: offset: in '1.000' .*decimals or thousands
		ts,offset (us)\n1,-1.500\n14.000.000.000,5\n|line 2: offset: in '-1.500' .*on line 3
		ts;offset\n1;0,5us\n2;1.500us\n|line 3: offset: in '1.500us' .*'0,5us' on line 2
		ts (s);offset (us)\n14;1.500\n|line 2: offset: in '1.500'
		ts,offset (us)\n1,"1,500"\n|line 2: offset: in '1,500'
		ts (s),offset\n"0,5","1,500"\n|line 2: offset: in '1,500'
		ts (us),offset\n1.000.000.5,1\n|line 2: ts: '1.000.000.5' is not a time
	END
}

@test "an unclosed quote is refused, with the line on which it opens" {
	assert_tables_refused <<-'END'
		ts,offset,note\n1,5,"first\n2,6,second\n3,7,third\n|line 2: a quote is not closed
		ts,offset,note\r\n1,5,\r\n2,6,"x\r\n3,7,y|line 3: a quote is not closed
		ts,offset,note\r1,5,"x\r2,6,y\r|line 2: a quote is not closed
		ts,offset,note\n1,5,"x\n2,6,"y"\n3,7,z\n|line 2: a quote is not closed
		ts;offset;note\n1;5;"\n2;6;"\n|line 2: a quote is not closed
		ts,offset\n1,5\n# see,"notes\n2,6\n|line 3: a quote is not closed
		ts,offset\n1,"5|line 2: a quote is not closed
		"Title\nts,offset\n1,5\n|line 1: a quote is not closed
	END
}

@test "the host-and-guest example finds the guest aligned, and the host task that delayed it" {
	run -0 "$ROOT/examples/clocks/host-and-guest" "$TRACES/kvm-host.dat" "$TRACES/kvm-guest.dat" both.rec
	[[ ${lines[0]} == ok:* && $output == *host-hog* ]]
}
