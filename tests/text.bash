# Helpers of the tests of ftrace text.
load setup

# copy_text NAME: writes NAME.txt.
copy_text() {
	zstd -dc "$TRACES/text/$1.txt.zst" >"$1.txt"
}

# print_events TEXT...: a line of the kernel's form for each, 10 us apart on CPU 0.
print_events() {
	local text microseconds=0
	for text; do
		printf '%16s-%-7d [000] d..2. %5d.%06d: %s\n' task 7 1 $((microseconds += 10)) "$text"
	done
}

# assert_fields TEXT SYSTEM/EVENT JSON: the event and the fields that TEXT is read as.
assert_fields() {
	assert_equal "$(print_events "$1" | ks-dump --format jsonl | jq -Scr '"\(.system)/\(.event)", .fields')" \
		"$2"$'\n'"$(jq -Scn "$3")"
}

# summarise_events FILE: the number of events, the first and last time, and the number of gaps.
summarise_events() {
	ks-dump --format jsonl "$1" | jq -sr '(map(select(.event == "lost")) | length) as $gap_count |
		map(select(.system != "ks")) | "\(length) \(.[0].ts) \(.[-1].ts) \($gap_count)"'
}

# summarise_waits FILE EVENT: the count, sum and maximum.
summarise_waits() {
	ks-stat --waits --by source --format jsonl "$1" 2>/dev/null |
		jq -sr --arg event "$2" 'map(select(.event == $event))[0] | "\(.count // 0) \(.sum // 0) \(.max // 0)"'
}
