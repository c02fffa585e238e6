# For the tests of ks-why. In scenario tables the waiting task is 7, and a row is
# microseconds, [MACHINE:STREAM:]CPU, pid, event, values.

SHARES='map("\(.kind) \(.pid // .comm) \(.duration / 1000)") | join("|")'

# get_causes [OPTION]...: those of the longest wait of task 7, in microseconds.
get_causes() {
	ks-sched 2>/dev/null | ks-why --pid 7 --top 1 --format jsonl "$@" | jq -r ".causes | $SHARES"
}

# query_why JQ [OPTION]...
query_why() {
	ks-why --format jsonl "${@:2}" | jq -r "$1" | paste -sd '|'
}

read_blocked_trace() {
	ks-read "$TRACES/why-blocked.dat" | ks-sched
}

# set_uname TEXT: copies a stream, with that uname for every machine.
set_uname() {
	"$PYTHON" "$ROOT/tests/support/set_uname.py" "$1"
}

# explain_trace NAME [OPTION]...: ks-why on a file of tests/traces.
explain_trace() {
	ks-read "$TRACES/$1.dat" | ks-why "${@:2}"
}
