#!/usr/bin/env bats
# Inputs that are compressed as a whole.
load setup

COMPRESSORS=(gzip xz bzip2 zstd)

@test "a compressed recording or stream reads as the plain one, from a file or a pipe" {
	local compressor file
	cp "$TRACES/sched-basic-v6.dat" t.dat
	ks-read t.dat -o t.rec
	zstd -dc "$TRACES/text/odd.trace.txt.zst" >t.txt
	for file in t.dat t.rec t.txt; do
		ks-dump "$file" >expected
		for compressor in "${COMPRESSORS[@]}"; do
			"$compressor" -1 <"$file" >compressed
			ks-dump compressed | cmp - expected
			ks-dump < <(cat compressed) | cmp - expected
		done
	done
}

@test "concatenated members are one input" {
	local compressor
	zstd -dc "$TRACES/text/odd.trace.txt.zst" >t.txt
	ks-dump t.txt >expected
	for compressor in "${COMPRESSORS[@]}"; do
		{ head -c 5000 t.txt | "$compressor" && tail -c +5001 t.txt | "$compressor"; } >compressed
		ks-dump compressed | cmp - expected
	done
}

@test "a truncated archive is an error, even if only its last byte is missing" {
	local compressor size
	zstd -dc "$TRACES/text/overrun.report.txt.zst" >t.txt
	for compressor in "${COMPRESSORS[@]}"; do
		"$compressor" <t.txt >compressed
		for size in -1 -9 2000 20 7; do
			head -c "$size" compressed >truncated
			assert_error "truncated: truncated $compressor " ks-read truncated
		done
	done
}

@test "an archive with a wrong checksum or a changed byte is an error" {
	local compressor offset
	zstd -dc "$TRACES/text/overrun.report.txt.zst" >t.txt
	for compressor in "${COMPRESSORS[@]}"; do
		for offset in 3000 -3 -7; do
			"$compressor" <t.txt | "$PYTHON" -c '
import sys
data = bytearray(sys.stdin.buffer.read())
data[int(sys.argv[1])] ^= 4
sys.stdout.buffer.write(data)' "$offset" >damaged
			assert_error "damaged: (corrupt|truncated) $compressor " ks-read --salvage damaged
		done
	done
}

@test "-o does not replace a compressed recording" {
	local compressor
	for compressor in "${COMPRESSORS[@]}"; do
		"$compressor" <"$TRACES/kprobe.dat" >compressed
		assert_error 'will not overwrite a trace.dat recording' ks-dump "$TRACES/empty.dat" -o compressed
	done
}

@test "libarchive is loaded only for an input that needs it" {
	xz <"$TRACES/empty.dat" >t.xz
	LD_DEBUG=files ks-read "$TRACES/empty.dat" 2>plain.log >/dev/null
	LD_DEBUG=files ks-read t.xz 2>xz.log >/dev/null
	grep -q libarchive xz.log
	run ! grep -q libarchive plain.log
}
