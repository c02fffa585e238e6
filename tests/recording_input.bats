#!/usr/bin/env bats
# A recording as the input of any program equals "ks-read FILE | program".
load recording

READERS=(ks-calib ks-dump ks-export ks-filter ks-histo ks-info ks-merge ks-plot ks-sched ks-span ks-stat ks-sync ks-why)

# run_program PROGRAM ARGUMENT...: adds the options that it requires.
run_program() {
	case $1 in
	ks-calib) "$@" --offset 1 ;;
	ks-filter) "$@" --cpu 0 ;;
	ks-sync) "$@" "$TRACES/pair-mono.dat" ;;
	*) "$@" ;;
	esac
}

@test "a recording may be compressed by zstd, and come from standard input, a pipe or a FIFO" {
	local file
	cp "$TRACES/kprobe.dat" t.dat
	zstd -q t.dat
	ks-read t.dat | ks-dump >expected
	mkfifo fifo
	for file in t.dat t.dat.zst; do
		ks-dump "$file" | cmp - expected
		ks-dump <"$file" | cmp - expected
		ks-dump < <(cat "$file") | cmp - expected
		cat "$file" >fifo &
		ks-dump fifo | cmp - expected
	done
}

@test "ks-merge of recordings keeps each machine's symbols and clock corrections" {
	set -- "$TRACES"/{kprobe,kvm-host,kvm-guest,multi-buffer}.dat
	ks-merge <(ks-read "$1") <(ks-read "$2") <(ks-read "$3") <(ks-read "$4") | ks-dump >expected
	ks-merge "$@" | ks-dump | cmp - expected
	# The first column names each machine's file.
	ks-merge <(ks-read "$1") <(cat "$2") <(zstd -c "$3") "$4" | ks-dump | sed -E 's/^[^:]*: *//' |
		cmp - <(sed -E 's/^[^:]*: *//' expected)
}

@test "ks-merge reads two branches of one tee of a recording without deadlock" {
	mkfifo first second
	tee first <"$TRACES/kprobe.dat" >second &
	timeout 20 ks-merge second first | records entries | wc -l >count
	assert_equal "$(cat count)" $((2 * $(ks-read "$TRACES/kprobe.dat" | records entries | wc -l)))
}

@test "ks-sync finds the same map between recordings as between their streams" {
	set -- "$TRACES"/pair-{local,mono}.dat
	ks-sync <(ks-read "$1") <(ks-read "$2") | grep -v '^#' >expected
	ks-sync "$@" | grep -v '^#' | cmp - expected
}

@test "every program prints ks-read's note on a suspect clock" {
	local program file=$TRACES/clock-tsc2nsec-on-local.dat note
	note=$(ks-read "$file" 2>&1 >/dev/null)
	for program in "${READERS[@]}"; do
		run_program "$program" "$file" >/dev/null 2>notes || true
		assert_equal "$(head -n 1 notes)" "$program${note#ks-read}"
	done
}

@test "every program reports damage as ks-read does, and writes no output file" {
	local program file message
	# The second page of late.dat is not decoded until the entries are read.
	printf '0 10\n0 20\n0 30\n' | tracedat pages >late.dat
	write_bytes late.dat $((2 * 4096 + 8)) '\377\377'
	for file in "$TRACES"/{cut-v7,cut-header,latency-v7}.dat; do
		run -2 ks-read "$file" -o t.rec
		message=${output#ks-read}
		for program in "${READERS[@]}"; do
			run -2 run_program "$program" "$file" -o t.rec
			assert_equal "$output" "$program$message"
			[ ! -e t.rec ]
		done
	done
	assert_error '^ks-stat: late.dat: CPU 0: the page at byte 8192 is damaged: .*ks-read --salvage' ks-stat late.dat
}

@test "no program overwrites the recording that it reads" {
	local program
	cp "$TRACES/pair-local.dat" t.dat
	for program in "${READERS[@]}"; do
		assert_error 't.dat: (is both the input and the output|will not overwrite)' run_program "$program" t.dat -o t.dat
		cmp t.dat "$TRACES/pair-local.dat"
	done
}
