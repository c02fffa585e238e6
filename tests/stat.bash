# For the tests of ks-stat.

# query_rows JQ_FILTER OPTION...
query_rows() {
	local filter=$1
	shift
	ks-stat --format jsonl "$@" | jq -c "$filter"
}

# pack_values V...: a stream with the event "e", whose field "v" takes these values at ts 1, 2...
pack_values() {
	printf '%s\n' "$@" | awk '{ printf "{\"ts\":%d,\"event\":\"e\",\"fields\":{\"v\":%s}}\n", NR, $1 }' | ks-pack
}
