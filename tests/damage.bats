#!/usr/bin/env bats
# ks-read on truncated, damaged and unsupported files, and --salvage.
load recording

# assert_salvage_complete DAMAGED INTACT [OPTION]...: no event is missing.
assert_salvage_complete() {
	list_events "${@:3}" "$2" >expected
	list_events --salvage "${@:3}" "$1" | cmp - expected
}

# write_chunk FILE OFFSET SIZE: writes standard input there as a compressed chunk.
write_chunk() {
	zstd -q -3 >frame
	"$PYTHON" -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("<II", *map(int, sys.argv[1:])))' \
		"$(stat -c %s frame)" "$3" | cat - frame | dd of="$1" bs=4096 oflag=seek_bytes seek="$2" conv=notrunc status=none
}

@test "both readers refuse truncated and damaged files, and name the offset" {
	local file reader
	for file in "$TRACES"/{cut-*,damaged-*,empty-v6-truncated.dat}; do
		for reader in native libtracecmd; do
			assert_error "^ks-read: $file: .*byte [0-9]+" ks-read --reader "$reader" "$file" -o out.rec
			[ ! -e out.rec ]
		done
	done
}

@test "a file truncated at any offset is refused" {
	local name size offset
	for name in multi-buffer multi-buffer-v6; do
		size=$(stat -c %s "$TRACES/$name.dat")
		for offset in 0 5 11 20 $(seq 100 $((size / 40)) "$size") $((size - 1)); do
			head -c "$offset" "$TRACES/$name.dat" >truncated.dat
			assert_error '^ks-read: truncated.dat: ' ks-read truncated.dat
		done
	done
}

@test "a recording that stopped before its CPU table is an error, not an empty trace" {
	cp "$TRACES/some-cpus-empty.dat" t.dat
	# The first options end just before the pages' section, at 9275, with the link to the next.
	write_bytes t.dat 9267 '\0\0\0\0\0\0\0\0'
	assert_error 'incomplete.*--salvage' ks-read t.dat
	assert_salvage_complete t.dat "$TRACES/some-cpus-empty.dat"
}

@test "latency tracers' text and unsupported files are refused by name" {
	assert_error 'latency tracer' ks-read "$TRACES/latency-v7.dat"
	echo '0 1' | tracedat pages | LC_ALL=C sed 's/flyrecord/latency  /' >v6.dat
	assert_error 'latency tracer' ks-read v6.dat
	assert_error 'not a trace.dat' ks-read "$ROOT/Makefile"
	assert_error 'not a trace.dat' ks-read /dev/zero
	ks-read "$TRACES/empty.dat" -o t.rec
	assert_error 'a stream already' ks-read t.rec
	assert_error 'missing.dat: cannot open' ks-read missing.dat
}

@test "a damaged clock correction is an error, not a wrong time" {
	printf 'option 7 3132787900\n0 10\n' | tracedat pages >t.dat
	assert_error "'12xy' is not a time offset" ks-read t.dat
	printf 'option 14 01000000 40000000 0000000000000000\n0 10\n' | tracedat pages >t.dat
	assert_error 'TSC shift is 64' ks-read t.dat
	printf 'option 14 ffffffff 00000000 0000000000000000\n0 100000000000\n' | tracedat pages >t.dat
	assert_error 'past 64 bits' ks-read t.dat
}

@test "salvage keeps the intact pages and marks the damaged one as loss" {
	printf '0 10,20\n0 30,40\n0 50\n' | tracedat pages >t.dat
	write_bytes t.dat $((2 * 4096 + 8)) '\377\377'
	assert_equal "$(ks-read --salvage t.dat 2>notes | records entries | cut -d ' ' -f 1,5 | paste -sd ,)" \
		"10 300,20 300,20 -1,50 -2,50 300"
	grep -q 'salvaged 2 pages; marked as loss: 1 .* 4096 of' notes
}

@test "salvage finds the next chunk after a damaged length" {
	list_events "$TRACES/kvm-host.dat" >intact
	cp "$TRACES/kvm-host.dat" t.dat
	local offset
	offset=$(trace-cmd dump --options t.dat | awk '/id, data offset/ && $3 > max_size { max_size = $3; offset = $2 } END { print offset }')
	write_bytes t.dat $((offset + 4)) '\377\377\377\177'
	assert_error 'chunk at byte' ks-read t.dat
	list_events --salvage t.dat >kept
	# No event is added, and one chunk of ten pages holds at most 3,400 events.
	assert_equal "$(comm -13 <(sort intact) <(sort kept) | wc -l)" 0
	[ $(($(wc -l <intact) - $(wc -l <kept))) -le 3400 ]
}

@test "salvage of a truncated file yields a subset of its entries that grows with its size, and marks the loss" {
	local name size tenth kept
	for name in multi-buffer sched-basic-v7-none sched-basic-v6 some-cpus-empty kvm-guest; do
		list_events "$TRACES/$name.dat" | sort >intact
		size=$(stat -c %s "$TRACES/$name.dat")
		kept=0
		for tenth in 5 7 9; do
			head -c $((size * tenth / 10)) "$TRACES/$name.dat" >truncated.dat
			ks-read --salvage truncated.dat 2>/dev/null | records entries >all
			awk '$5 >= 0' all | sort >part
			assert_equal "$(comm -13 intact part | wc -l)" 0
			[ "$(wc -l <part)" -ge "$kept" ]
			kept=$(wc -l <part)
			awk '$5 == -2 { found = 1 } END { exit !found }' all
		done
		[ "$kept" -gt 0 ]
	done
}

@test "truncation and corrupt disk blocks add no event, and remove none outside a gap" {
	run -0 "$PYTHON" "$ROOT/tests/support/salvage_trials.py" 5 "$TRACES"/{multi-buffer,multi-buffer-v6}.dat \
		"$TRACES"/{instance-only,sched-basic-v7-none,some-cpus-empty,some-cpus-empty-v6,kvm-guest,clock-date}.dat
	assert_equal "${#lines[@]}" 1
	[ "$output" -gt 60 ]
}

@test "a page of zeros is damage, not an empty page" {
	printf '0 10\n0 20\n0 30\n' | tracedat pages >t.dat
	dd if=/dev/zero of=t.dat bs=4096 seek=2 count=1 conv=notrunc status=none
	assert_error 'page at byte 8192 is damaged: it starts with zeros; ks-read --salvage' ks-read t.dat
}

@test "a table whose CPUs overlap attributes no event to the wrong CPU" {
	printf '0 10\n1 20\n1 30\n' | tracedat pages >t.dat
	write_bytes t.dat $(($(grep -abo flyrecord t.dat | cut -d : -f 1) + 10 + 8)) '\0\040'
	assert_error 'CPUs 0 and 1 overlap at byte 8192' ks-read t.dat
	assert_equal "$(list_events --salvage t.dat | cut -d ' ' -f 1,3 | paste -sd ,)" "10 0,20 1,30 1"
	printf '0 10\n0 20\n1 30\n' | tracedat pages >t.dat
	write_bytes t.dat $(($(grep -abo flyrecord t.dat | cut -d : -f 1) + 10 + 16)) '\0\040'
	assert_equal "$(list_events --salvage t.dat | cut -d ' ' -f 1,3)" "10 0"
}

@test "salvage requires --raw-ts if clock corrections are damaged" {
	printf 'option 7 3132787900\n0 10\n' | tracedat pages >t.dat
	assert_error 'ks-read --raw-ts' ks-read --salvage t.dat
	assert_equal "$(list_events --salvage --raw-ts t.dat | cut -d ' ' -f 1)" 10
	# The guest's second options, which hold its shift, start at 5769.
	cp "$TRACES/kvm-guest.dat" t.dat
	write_bytes t.dat $((5769 + 16)) '\0\0\0\0\0\0'
	assert_error 'ks-read --raw-ts' ks-read --salvage t.dat
	assert_salvage_complete t.dat "$TRACES/kvm-guest.dat" --raw-ts
}

@test "salvage finds the options that a broken chain does not reach" {
	cp "$TRACES/kvm-guest.dat" t.dat
	# The first options start at 5389, take 262 bytes, and end with the link to the next.
	write_bytes t.dat $((5389 + 16 + 262 - 8)) '\0\0\0\0\0\0\0\0'
	assert_error 'incomplete' ks-read t.dat
	assert_salvage_complete t.dat "$TRACES/kvm-guest.dat"
}

@test "buffers that are entirely truncated are marked as lost" {
	head -c 25900 "$TRACES/multi-buffer.dat" >truncated.dat
	assert_equal "$(ks-read --salvage truncated.dat | records entries | awk '$5 == -2 { print $2 }' | xargs)" "1 1 1 1 2 2 2 2"
}

@test "salvage of a file truncated only in its closing options loses nothing" {
	head -c -200 "$TRACES/multi-buffer.dat" >truncated.dat
	assert_salvage_complete truncated.dat "$TRACES/multi-buffer.dat"
}

@test "salvage of an intact file changes nothing, and it needs the formats" {
	assert_salvage_complete "$TRACES/sched-basic.dat" "$TRACES/sched-basic.dat"
	assert_error 'event formats' ks-read --salvage "$TRACES/cut-header.dat"
	assert_error 'event formats' ks-read "$TRACES/cut-header.dat"
	run -1 grep -q salvage refused.err
}

@test "data that decompresses to more than its stated size, or to zeros, is refused in bounded memory" {
	require_plain_build
	local name
	for name in section chunk zeros; do
		cp "$TRACES/sched-basic.dat" "$name.dat"
	done
	head -c 40M /dev/zero | write_chunk section.dat $((316 + 16)) 4096
	head -c 100M /dev/zero | write_chunk chunk.dat $((8192 + 4)) 40960
	head -c 16M /dev/zero | write_chunk zeros.dat $((8192 + 4)) $((16 << 20))
	ulimit -v 60000
	assert_error 'chunk at byte 332 is damaged: Destination buffer is too small' ks-read section.dat
	assert_error 'CPU 0: the chunk at byte [0-9]+ is damaged' ks-read chunk.dat
	assert_error 'CPU 0: .* is damaged' ks-read zeros.dat
}

@test "sizes above the limits are refused before memory is allocated" {
	require_plain_build
	ulimit -v 100000
	cp "$TRACES/sched-basic.dat" section.dat
	write_bytes section.dat $((37 + 16 + 4)) '\377\377\377\377'
	assert_error 'holds 4294967295 bytes; the limit is' ks-read section.dat
	cp "$TRACES/sched-basic.dat" chunk.dat
	write_bytes chunk.dat $((8192 + 8)) '\0\0\0\100'
	assert_error 'holds 1073741824 bytes; the limit is' ks-read chunk.dat
	printf 'option 8 01400000\n0 10\n' | tracedat pages >cpus.dat
	assert_error 'CPU count is 16385; the limit is 16384' ks-read cpus.dat
}
