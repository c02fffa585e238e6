#!/usr/bin/env bats
# The perf.data reader. Counts and times of real recordings are those of perf script --ns.
load setup

PERF=$TRACES/perf

perf_data() {
	"$PYTHON" "$ROOT/tests/support/perf_data.py" "$@"
}

# get_summary FILE: the count, first time and last time of its samples, and the number lost.
get_summary() {
	ks-info --format jsonl "$1" | jq -sr '(map(select(.kind == "event" and
		(.system | IN("ks", "ftrace") | not)).count) | add) as $count |
		.[] | select(.kind == "stream") | "\($count) \(.first) \(.last) \(.lost)"'
}

# get_waits FILE: the count, sum and maximum of each kind of wait, as JSON.
get_waits() {
	ks-stat --waits --by event --format jsonl "$1" 2>/dev/null |
		jq -sSc 'map(select(.count > 0) | {(.event | sub(".*/"; "")): [.count, .sum, .max]}) | add'
}

# list_entries [OPTION]...: of a recording on standard input, as TS:NUMBER or TS:MARK.
list_entries() {
	ks-read "$@" | ks-dump --format jsonl | jq -r '"\(.ts):\(.fields.number //
		(.event + (.fields.count // "" | tostring)))"' | paste -sd ' '
}

# overwrite_bytes FILE OFFSET COUNT: sets them to 0.
overwrite_bytes() {
	dd if=/dev/zero of="$1" bs=1 seek="$2" count="$3" conv=notrunc status=none
}

@test "every form of perf.data has the events, times and loss that perf script shows" {
	local name expected
	while read -r name expected; do
		assert_equal "$name $(get_summary "$PERF/$name")" "$name $expected"
	done <<-EOF
		one-event.perf.data 356 196467977524 196845175584 0
		zstd-split.perf.data 5447 11647759406 13173148259 0
		k7-pipe-zstd.perf.data 1336 141996605050 143187032080 0
		s390x-pipe-zstd.perf.data 583 61533988702 61954913383 0
		armv7l-pipe-zstd.perf.data 770 44568572432 45127844672 0
		threads.perf.data 407 226629475118 227317802086 0
		s390x.perf.data.zst 864 46706992788 47589871808 0
		overwrite.perf.data.zst 541 216750585043 220956710795 0
		group-read.perf.data.zst 288 212522665950 212907786518 0
		dwarf.perf.data.zst 259 206171737380 206477243800 0
		mixed.perf.data.zst 981 201276683325 202359774155 0
		per-task.perf.data.zst 614 183826434132 184402104234 0
		k7-lost.perf.data.zst 615 158670311031 159894067402 20
	EOF
}

@test "the longest waits are those of perf sched latency" {
	local name expected
	while read -r name expected; do
		assert_equal "$(get_waits "$PERF/$name" | jq 'map(.[2]) | max / 1000 | round')" "$expected"
	done <<-EOF
		zstd-split.perf.data 60668
		threads.perf.data 44898
		s390x.perf.data.zst 66284
		armv7l-pipe-zstd.perf.data 57309
	EOF
}

@test "a pipe gives the entries of the file" {
	cmp <(ks-dump "$PERF/one-event.perf.data") <(ks-dump <(cat "$PERF/one-event.perf.data"))
}

@test "the header describes the machine, and counts the skipped records" {
	assert_equal "$(ks-info --format jsonl "$PERF/s390x.perf.data.zst" | jq -sc '[.[0].byte_order, .[0].cpus,
		(.[0].kernel | test("^Linux .* 6\\.1.* s390x$")), (.[] | select(.kind == "stream").clock)]')" '["big",2,true,"mono"]'
	# 935 CPU samples, 1434 context switch records and 77 mappings.
	ks-info "$PERF/mixed.perf.data.zst" | grep 'skipped  *2446 records'
}

@test "a healthy recording passes the check and a budget, although its CPUs start in turn" {
	ks-info --check "$PERF/threads.perf.data"
	ks-stat --waits --fail-if 'max > 1s' "$PERF/threads.perf.data"
	run -1 ks-stat --waits --fail-if 'max > 44ms' "$PERF/threads.perf.data"
}

@test "a recording of one task, or a sampled event, is marked as incomplete" {
	assert_error 'only some tasks.*perf record -a' ks-stat --waits "$PERF/per-task.perf.data.zst"
	assert_equal "$(echo mark 10 0 5 1 | perf_data write sampled | ks-read | records messages |
		jq -c 'select(.type? == "ksstream").machines[0].thinned')" '[100]'
}

@test "a call chain follows its event as stack entries" {
	assert_equal "$(ks-dump --format jsonl "$PERF/s390x.perf.data.zst" | jq -sc '[range(0; length; 2) as $i |
		.[$i + 1].event == "kernel_stack" and .[$i + 1].ts == .[$i].ts and .[$i + 1].pid == .[$i].pid and
		.[$i + 1].fields.size == (.[$i + 1].fields.caller | length)] | [length, all]')" '[864,true]'
	ks-dump "$PERF/dwarf.perf.data.zst" >dump.txt
	grep -Eq '=> (0x)?ffffffff[0-9a-f]{8}$' dump.txt
}

@test "the symbols that perf record --kcore saves name the frames" {
	mkdir -p kcore/kcore_dir
	zstdcat "$PERF/dwarf.perf.data.zst" >kcore/data
	printf '%s\n' 'ffffffff80000000 T whole_kernel' 'ffffffffff000000 T end' >kcore/kcore_dir/kallsyms
	ks-read kcore | ks-dump >dump.txt
	grep -q '=> whole_kernel' dump.txt
}

@test "samples are sorted by time, with ties in recorded order" {
	assert_equal "$(perf_data write <<-EOF | list_entries
		mark 20 0 5 2
		mark 10 0 5 1
		mark 40 0 5 5
		mark 30 1 6 4
		mark 25 0 5 3
		mark 40 0 5 6
		round
	EOF
	)" "10:1 20:2 25:3 30:4 40:5 40:6"
}

@test "an overwritten buffer is reversed, after a gap" {
	assert_equal "$(perf_data write <<-EOF | list_entries
		backward 30 0 5 4
		backward 20 0 5 3
		backward 20 0 5 2
		backward 10 1 6 1
		round
	EOF
	)" "10:lost_begin 10:lost_begin 10:lost-1 10:1 20:lost-1 20:2 20:3 30:4"
	printf '%s\n' 'mark 10 0 5 1' 'backward 20 0 5 2' round | perf_data write >both.data
	assert_equal "$(list_entries --buffer top <both.data)" "10:1"
	assert_equal "$(list_entries --buffer overwrite <both.data)" "20:lost_begin 20:lost-1 20:2"
}

@test "loss is marked on its CPU, and closing totals add only what LOST has not counted" {
	assert_equal "$(perf_data write <<-EOF | list_entries
		mark 10 0 5 1
		lost 0 7
		mark 30 0 5 3
		mark 20 1 6 2
		mark 40 1 6 4
		round
		total 0 9
	EOF
	)" "10:1 10:lost_begin 20:2 30:lost7 30:3 30:lost_begin 40:lost2 40:4"
}

@test "a task has the name of its time, and its process id" {
	perf_data write >in.data <<-EOF
		comm 0 5 5 shell
		mark 20 0 6 1
		comm 25 6 6 make
		mark 30 0 6 2
		mark 40 0 7 3
		fork 35 6 7 6
		fork 10 6 6 5
		round
	EOF
	assert_equal "$(ks-dump --format jsonl in.data | jq -r .comm | paste -sd ' ')" "shell make make"
	assert_equal "$(ks-read in.data | records messages | jq -r 'select(.type? == "ksstream").machines[0].tgids.hex')" \
		050000000500000006000000060000000700000006000000
}

@test "names from a pid namespace go to the tasks' global pids" {
	assert_equal "$(perf_data write <<-EOF | ks-dump --format jsonl | jq -r '"\(.comm)-\(.pid)"' | paste -sd ' '
		comm 0 2 2 inside
		mark 10 0 500 1 2
		mark 20 0 2 2 0
		round
	EOF
	)" "inside-500 <...>-2"
}

@test "CPUs that alternate with every sample are read whole" {
	seq 50000 | awk '{ print "mark", $1, $1 % 4, 5, $1 }' | perf_data write >in.data
	ks-dump --format jsonl in.data | jq -r '.fields.number' | cmp - <(seq 50000)
}

@test "memory does not grow with the file, and a window has the entries of ks-filter" {
	require_plain_build
	perf_data repeat 1000 <"$PERF/one-event.perf.data" >large.data
	[ "$(measure_peak_kib ks-read large.data)" -lt 16384 ]
	assert_equal "$(get_summary large.data | cut -d ' ' -f 1)" 356000
	seq 50000 | awk '{ print "mark", $1, 0, 5, $1 } $1 == 100 { print "lost 0 3" }' | perf_data write >marks.data
	cmp <(ks-read --from 40000 --to 45000 marks.data | ks-dump) \
		<(ks-read marks.data | ks-filter --from 40000 --to 45000 | ks-dump)
}

@test "one core and several give the same entries, and a window ends the read" {
	perf_data repeat 200 <"$PERF/one-event.perf.data" >large.data
	cmp <(ks-read large.data) <(taskset -c "$(taskset -pc $$ | grep -Eo '[0-9]+$')" ks-read large.data)
	cmp <(ks-read --to +1s large.data | ks-dump) <(ks-read large.data | ks-filter --to +1s | ks-dump)
}

@test "salvage of a long file resumes after damage at any position in a read window" {
	local offset count
	seq 60000 | awk '{ print "mark", $1, 0, 5, $1 }' | perf_data write >marks.data
	[ "$(stat -c %s marks.data)" -gt $((3 << 20)) ]
	# Windows start every 256 KiB, and overlap by 64 KiB.
	for offset in 262000 270000 327600 1048500 2400000; do
		cp marks.data damaged.data
		dd if=/dev/zero of=damaged.data bs=1 seek="$offset" count=400 conv=notrunc status=none
		assert_error 'the record at byte' ks-read damaged.data -o unused.rec
		ks-read --salvage damaged.data 2>notes | ks-dump --format jsonl >entries
		count=$(grep -vc '"system":"ks"' entries)
		((count >= 59990 && count < 60000))
		taskset -c "$(taskset -pc $$ | grep -Eo '[0-9]+$')" ks-read --salvage damaged.data 2>notes |
			ks-dump --format jsonl | cmp - entries
	done
}

@test "ks-stat --waits gives the table of the pipeline, also across gaps" {
	local file
	for file in "$PERF/zstd-split.perf.data" "$PERF/k7-lost.perf.data.zst" "$PERF/overwrite.perf.data.zst"; do
		cmp <(ks-stat --waits "$file" 2>/dev/null) <(ks-sched "$file" 2>/dev/null | ks-stat --waits)
	done
}

@test "a file without tracepoints and a killed recording are refused, with what to record" {
	assert_error 'has no tracepoints.*record with perf sched record' ks-read "$PERF/no-tracepoints.perf.data"
	# perf writes the size of the records, at byte 48, as it exits.
	head -c 60000 "$PERF/one-event.perf.data" >killed.data
	overwrite_bytes killed.data 48 8
	assert_error 'perf record was killed.*SIGINT' ks-read --salvage killed.data
}

@test "a file that is cut anywhere is an error with the offset" {
	local name size
	for name in one-event zstd-split k7-pipe-zstd; do
		for size in 12 100 500 5001 30001 60001 $(($(stat -c %s "$PERF/$name.perf.data") - 1)); do
			head -c "$size" "$PERF/$name.perf.data" >cut.data
			assert_error 'truncated.*byte [0-9]+' ks-read cut.data
		done
	done
}

@test "a pipe that ends between two CPUs' buffers is truncated, and salvage marks every CPU" {
	printf '%s\n' 'mark 10 0 5 1' 'mark 20 1 6 2' round 'mark 30 0 5 3' | perf_data write >cut.data
	assert_error 'truncated at byte [0-9]+.*--salvage' ks-read cut.data
	assert_equal "$(list_entries --salvage <cut.data)" "10:1 20:2 20:lost_begin 30:3 30:lost_begin 30:lost-1 30:lost-1"
}

@test "salvage keeps the samples around damage, and invents none" {
	local name
	for name in one-event zstd-split; do
		cp "$PERF/$name.perf.data" damaged.data
		overwrite_bytes damaged.data 50001 2000
		assert_error 'the record at byte [0-9]+: damaged.*--salvage' ks-read damaged.data
		ks-read --salvage damaged.data 2>notes | ks-dump >salvaged.txt
		grep 'salvaged [0-9]* samples' notes
		assert_equal "$(grep -c ' lost: ' salvaged.txt)" 4
		assert_equal "$(comm -13 <(ks-dump "$PERF/$name.perf.data" | cut -c 23- | sort) <(grep -v ' lost' salvaged.txt | cut -c 23- | sort))" ""
		[ "$(wc -l <salvaged.txt)" -gt 320 ]
	done
}

@test "a directory needs all its files" {
	cp -r "$PERF/threads.perf.data" in
	assert_error 'only the header.*name the directory' ks-read in/data
	rm in/data.1
	assert_error 'data.1: cannot open.*--salvage' ks-read in
	ks-read --salvage in | ks-dump | grep '\[001\].* lost: '
	rm in/data
	assert_error 'in: is a directory' ks-read in
}

@test "-o writes nothing into a perf.data directory" {
	local output
	cp -r "$PERF/threads.perf.data" in
	ln -s in/data.2 file-link
	ln -s in directory-link
	for output in in/data in/data.0 in/data.4 in/new file-link directory-link/new; do
		assert_error 'is inside the input|will not overwrite' ks-read in -o "$output"
		assert_error 'is inside the input|will not overwrite' ks-stat in -o "$output"
	done
	assert_error 'will not overwrite a part' ks-stat "$PERF/one-event.perf.data" -o file-link
	diff -r in "$PERF/threads.perf.data"
	ks-read in -o in.rec
}

@test "corpus: every perf.data file gives the answers of a separate decoder" {
	local answers=$CORPUS/formats/answers.jsonl file expected count=0
	require_corpus
	while read -r file expected; do
		case $file in
		*killed*) assert_error 'was killed' ks-read "$CORPUS/formats/$file" ;;
		*no-tracepoints* | *nosched*) assert_error 'has no tracepoints' ks-read "$CORPUS/formats/$file" ;;
		*) assert_equal "$file $(get_summary "$CORPUS/formats/$file")" "$file $expected" ;;
		esac
		count=$((count + 1))
	done < <(jq -r 'select(.file | contains(".perf.data")) |
		"\(.file) \(.decoded.events) \(.decoded.first) \(.decoded.last) \(.lost)"' "$answers")
	assert_equal "$count" 33
	while read -r file expected; do
		# Its CPUs' clocks are skewed, which makes three waits of 48503, 41640 and 39292 ns ambiguous.
		[ "$file" != recorded/zstd.perf.data ] ||
			expected=$(jq -c '.wakeup_latency |= [.[0] - 3, .[1] - 48503 - 41640 - 39292, .[2]]' <<<"$expected")
		assert_equal "$file $(get_waits "$CORPUS/formats/$file")" "$file $expected"
	done < <(jq -r 'select((.file | contains(".perf.data")) and (.ks_waits_n_sum_max | length > 0)) |
		"\(.file) \(.ks_waits_n_sum_max | to_entries | sort_by(.key) | from_entries)"' "$answers")
}

@test "corpus: perf and trace-cmd agree on the longest wait within 10 us" {
	local recorded=$CORPUS/formats/recorded
	require_corpus
	{ get_waits "$recorded/same.dat" && get_waits "$recorded/same.perf.data"; } |
		jq -se 'map(map(.[2]) | max) | .[0] - .[1] | fabs < 10000'
}

@test "corpus: call chains have the kernel frames that perf script prints" {
	require_corpus
	cmp <(zstdcat "$CORPUS/formats/scripts/callchain.txt.zst" | grep -Eo '^\s+ffffffff[0-9a-f]{8}' | tr -d '\t ') \
		<(ks-dump --event kernel_stack "$CORPUS/formats/recorded/callchain.perf.data" | grep -Eo 'ffffffff[0-9a-f]{8}')
}
