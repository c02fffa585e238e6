# Loaded by every bats file. Each test runs in an empty folder of its own.
# shellcheck disable=SC2034 # the tests use these
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/.." && pwd)
BUILD=${KS_BUILD:-$ROOT/build}
TRACES=$ROOT/tests/traces
# A larger collection of traces, for the tests that call require_corpus.
CORPUS=${KS_CORPUS:-}
# Debian's, which sees Debian's modules.
PYTHON=/usr/bin/python3
# The ks-live in tests/support/bin adds --tracefs, so that no test traces this machine.
export KS_LIVE_PROGRAM=$BUILD/bin/ks-live
PATH=$ROOT/tests/support/bin:$BUILD/bin:$BUILD/support:$PATH
export PYTHONDONTWRITEBYTECODE=1

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	set -o pipefail
}

require_corpus() {
	[ -d "$CORPUS" ] || skip "KS_CORPUS names no folder of traces"
}

# For tests of memory use and limits, which sanitizers distort.
require_plain_build() {
	[ -z "${KS_SANITIZED:-}" ] || skip "not under sanitizers"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[ "$1" = "$2" ] || {
		printf 'expected: %s\n     got: %s\n' "$2" "$1"
		return 1
	}
}

# assert_error PATTERN COMMAND...: exit status 2, and a message that matches the extended regex.
assert_error() {
	local pattern=$1 status=0
	shift
	"$@" >refused.out 2>refused.err || status=$?
	if [ "$status" != 2 ] || ! grep -Eq -- "$pattern" refused.err; then
		printf 'expected status 2 and /%s/, got %s and: %s\n' "$pattern" "$status" "$(cat refused.err)"
		return 1
	fi
}

# wait_until COMMAND...: retries it until it succeeds, for at most a minute.
wait_until() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		[ $SECONDS -lt $deadline ] || return 1
		sleep 0.05
	done
}

# measure_peak_kib COMMAND...: its peak resident memory. Its output is dropped.
measure_peak_kib() {
	/usr/bin/time -f %M -o peak.txt "$@" >/dev/null && cat peak.txt
}

# The tests' own implementations of the stream format and of trace.dat: see their first lines.
records() {
	"$PYTHON" "$ROOT/tests/support/records.py" "$@"
}

tracedat() {
	"$PYTHON" "$ROOT/tests/support/tracedat.py" "$@"
}

# strip_checksum: a stream that was written to a file, as it would have been written to a pipe.
strip_checksum() {
	"$PYTHON" -c '
import io, msgpack, sys
data = sys.stdin.buffer.read()
header = next(msgpack.Unpacker(io.BytesIO(data), max_buffer_size=len(data)))
assert header["crc32"]
end_offset = data.rindex(b"\x83\xa4type\xa3end")
end = {"type": "end", "count": msgpack.unpackb(data[end_offset:])["count"]}
body = data[1:end_offset].replace(b"\xa5crc32\xc3", b"", 1)
sys.stdout.buffer.write(bytes([data[0] - 1]) + body + msgpack.packb(end))'
}
