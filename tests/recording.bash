# Loaded by the tests of recordings.
load setup

# list_events [OPTION]... FILE: the recorded events, as records.py prints entries.
list_events() {
	ks-read "$@" | records entries | awk '$5 >= 0'
}

# write_bytes FILE OFFSET BYTES
write_bytes() {
	printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
