#!/usr/bin/env bats
# The checksum of a stream in a file.
load setup

# flip_byte FILE OFFSET: writes flipped.rec.
flip_byte() {
	"$PYTHON" -c '
import sys
data = bytearray(open(sys.argv[1], "rb").read())
data[int(sys.argv[2])] ^= 1
open("flipped.rec", "wb").write(data)' "$@"
}

@test "a file has the CRC-32 of the bytes before its end message, and a pipe has none" {
	local form
	for form in "" --rows; do
		ks-read "$TRACES/sched-basic.dat" | ks-merge ${form:+"$form"} -o stored.rec
		"$PYTHON" -c '
import msgpack, zlib
data = open("stored.rec", "rb").read()
header, *_, end = msgpack.Unpacker(open("stored.rec", "rb"))
assert header["crc32"] is True
assert end["crc32"] == zlib.crc32(data[:-len(msgpack.packb(end))])'
		assert_equal "$(ks-merge stored.rec | grep -ac crc32)" 0
	done
}

@test "a flipped payload byte fails every reader, also those that skip or splice payloads" {
	local command
	ks-read "$TRACES/lost-events.dat" -o stored.rec
	flip_byte stored.rec $(($(wc -c <stored.rec) - 100))
	run_in_pipes() { "$@" < <(cat flipped.rec) | cat; return "${PIPESTATUS[0]}"; }
	for command in ks-merge ks-info ks-dump ks-stat ks-sched ks-why ks-histo ks-plot \
		'ks-calib --offset 1' 'ks-filter --cpu 0' 'ks-filter --to +1ms' 'ks-dump --to +1ms'; do
		read -ra command <<<"$command"
		assert_error 'checksum does not match' "${command[@]}" flipped.rec
		assert_error 'checksum does not match' run_in_pipes "${command[@]}"
	done
}

@test "each byte of a small file is covered" {
	echo '{"ts":1,"cpu":0,"pid":1,"event":"login","fields":{"uid":5}}' | ks-pack -o stored.rec
	ks-merge stored.rec >/dev/null
	"$PYTHON" -c '
import subprocess
data = open("stored.rec", "rb").read()
for offset in range(len(data)):
    flipped = data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1:]
    assert subprocess.run(["ks-merge"], input=flipped, capture_output=True).returncode == 2, offset'
}

@test "a header that announces a checksum is accepted with a plain end message" {
	printf '%s\n' '{"type":"ksstream","version":[1,0],"crc32":true,"machines":[{}],"streams":[{}]}' \
		'{"type":"end","count":0}' | records pack >plain.rec
	ks-dump plain.rec
}

@test "the stored 1.1 sample has a checksum" {
	flip_byte "$ROOT/format/sample-1.1.rec" $(($(wc -c <"$ROOT/format/sample-1.1.rec") - 50))
	assert_error 'checksum does not match' ks-merge flipped.rec
}
