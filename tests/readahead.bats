#!/usr/bin/env bats
# ks-read on recordings long enough for its threads to read ahead.
load recording

PAGE_COUNT=3000

# write_long_trace CPUS: page N has events at 10 N and 10 N + 1, and every 97th follows N lost ones.
write_long_trace() {
	awk -v cpus="$1" -v pages="$PAGE_COUNT" 'BEGIN {
		for (n = 1; n <= pages; n++)
			print int(n * n / 7) % cpus, 10 * n "," 10 * n + 1, n % 97 ? "" : "lost=" n
	}' >layout
	tracedat pages <layout >t.dat
}

# Prints "TS CPU" for each event of a stream, and "TS CPU COUNT" for each gap's end.
list_actual() {
	ks-dump --format jsonl |
		jq -r 'select(.event != "lost_begin") | [.ts, .cpu, .fields.count // empty] | join(" ")'
}

# The same, from the description of the pages.
list_expected() {
	awk -F '[ ,=]' '$4 { print $2, $1, $5 } { print $2, $1; print $3, $1 }'
}

run_on_one_core() {
	taskset -c "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" "$@"
}

@test "every event and gap is output once and in order, identically on one core and on several" {
	local cpus file
	for cpus in 1 3 41; do
		write_long_trace "$cpus"
		trace-cmd convert --file-version 7 --compression zstd -i t.dat -o z.dat &>convert.log
		for file in t.dat z.dat; do
			ks-read "$file" >t.rec
			list_actual <t.rec | cmp - <(list_expected <layout)
			run_on_one_core ks-read "$file" >one-core.rec
			cmp one-core.rec t.rec
		done
	done
}

@test "damage in a page that is read ahead is reported with its offset, and salvage omits only that page" {
	local page=2003
	write_long_trace 1
	write_bytes t.dat $((page * 4096 + 8)) '\377\377'
	assert_error "page at byte $((page * 4096)) is damaged" ks-read t.dat -o t.rec
	ks-read --salvage t.dat 2>notes | list_actual >kept
	sed "${page}d; $((page + 1))s/\$/lost=-1/" layout | list_expected | cmp - kept
	grep -q "salvaged $((PAGE_COUNT - 1)) pages; marked as loss: 1 " notes
}

@test "damage after a window is no error, though it may have been read ahead" {
	write_long_trace 1
	write_bytes t.dat $((2020 * 4096 + 8)) '\377\377'
	ks-read --to 19995 t.dat | list_actual | cmp - <(head -n 1999 layout | list_expected)
}
