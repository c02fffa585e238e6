# For the tests of ks-sched: its entries as one line of text.

# entries PATTERN JQ: the derived entries that match, one after another on a line.
entries() {
	ks-filter --event "ks/$1" | ks-dump --format jsonl | jq -r "$2" | paste -sd '|'
}

# waits [OPTION]...: "event pid microseconds" of every wait, open and discarded ones too.
waits() {
	ks-sched "$@" 2>notes | entries '[wpod]*' '"\(.event) \(.pid) \(.fields.duration / 1000)"'
}

# query_entries JQ: applies JQ to the array of a stream's waits, open and discarded ones too.
# Each has its event, pid, ts, cpu and start_ts beside its fields.
query_entries() {
	ks-filter --event 'ks/*' | ks-dump --format jsonl |
		jq -sc "map(select(.fields.duration and .event != \"run\") |
			{event, pid, ts, cpu, start_ts: (.ts - .fields.duration)} + .fields) | $1"
}

# analyse_trace NAME [KS_READ_OPTION]...: writes out.rec, and ks-sched's notes to notes.
analyse_trace() {
	ks-read "${@:2}" "$TRACES/$1.dat" | ks-sched -o out.rec 2>notes
}
