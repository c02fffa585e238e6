#!/usr/bin/env bats
# Slow inputs, watermarks, and streams with no known end. No test depends on a delay's length.
load setup

slow_stream() { "$PYTHON" "$ROOT/tests/support/slow_stream.py" "$@"; }

# convert_trace KIND TRACE
convert_trace() { ks-read --rows "$TRACES/$2.dat" | slow_stream convert "$1"; }

# assert_streams COMMAND...: each passes an entry on while its input is open. KS_SHOW_DELAYS prints when.
assert_streams() {
	local kind command delay
	ks-read --rows "$TRACES/sched-basic.dat" -o in.rec
	for kind in spans spanless live; do
		for command in "$@"; do
			delay=$(slow_stream feed $kind "$command" <in.rec) || {
				echo "$kind: $command"
				return 1
			}
			[ -z "${KS_SHOW_DELAYS:-}" ] || echo "# $delay ms, $kind: $command" >&3
		done
	done
}

print_live_header() { echo '{"type":"ksstream","version":[1,1],"machines":[{"live":true}],"streams":[{}]}'; }
print_entry() { echo "[$1,0,0,$1,7,255,{\"hex\":\"\"}]"; }
print_watermark() { echo "{\"type\":\"watermark\",\"ts\":$1}"; }
print_end() { echo "{\"type\":\"end\",\"count\":$1}"; }

@test "ks-dump prints a slow input while it is open" {
	assert_streams ks-dump 'ks-dump --format jsonl --where "CPU < 99"'
}

@test "each stage passes a slow input on while it is open" {
	assert_streams {'ks-calib --offset 300','ks-filter --invert --pid 99999',ks-sched,ks-span,ks-merge}' | ks-dump'
}

@test "compressed streams, rows and a reordering calibration are passed on too" {
	assert_streams 'ks-sched -z | ks-span --rows | ks-dump'
	{
		print_live_header | sed 's/\[{}\]/[{},{}]/'
		print_entry 10
		print_watermark 50
		print_end 1
	} | records pack | ks-calib --stream 1 --offset -20 | records messages >out
	assert_equal "$(jq -r 'select(.type == "watermark" and .ts > 0).ts' out | tail -1)" 30
}

@test "a quiet input stalls no merge" {
	mkfifo busy quiet
	ks-merge busy quiet 3>&- | ks-dump --format jsonl >out 3>&- &
	exec 8>busy 9>quiet
	{ print_live_header && print_entry 10 && print_entry 30 && print_watermark 40; } | records pack >&8
	{ print_live_header && print_watermark 20; } | records pack >&9
	wait_until grep -q '"ts":10' out
	assert_equal "$(wc -l <out)" 1
	print_watermark 35 | records pack >&9
	wait_until grep -q '"ts":30' out
	print_end 2 | records pack >&8
	print_end 0 | records pack >&9
	exec 8>&- 9>&-
	wait $!
}

@test "output that is sent by vmsplice is flushed too" {
	mkfifo pipe
	ks-read "$TRACES/sched-basic.dat" -o one.rec
	ks-merge --rows one.rec{,,,}{,,,,,,,} -o in.rec
	[ "$(wc -c <in.rec)" -gt $((3 << 20)) ]
	ks-dump in.rec >expected
	ks-calib --offset 0 <pipe 3>&- | ks-dump >actual 3>&- &
	exec 9>pipe
	head -c -1 in.rec >&9
	wait_until cmp -s expected actual
	tail -c 1 in.rec >&9
	exec 9>&-
	wait $!
}

@test "a stream with no known end needs no temporary file, and gives the same waits and spans" {
	local kind trace stage
	for trace in sched-basic why-blocked inv-b lost-events cyc; do
		for stage in ks-sched ks-span; do
			$stage "$TRACES/$trace.dat" 2>/dev/null | ks-dump --format jsonl --event 'ks/*' >expected
			for kind in spanless live; do
				convert_trace $kind $trace | TMPDIR=absent $stage 2>/dev/null |
					TMPDIR=absent ks-dump --format jsonl --event 'ks/*' | diff - expected
			done
		done
	done
}

@test "a wait that is open when one of several live machines ends does not grow with the others" {
	ks-merge <(convert_trace live sched-basic) <(convert_trace live sched-basic | ks-calib --offset 9s) | ks-sched |
		ks-dump --format jsonl --event open_wait,run >out
	[ -s out ]
	assert_equal "$(jq 'select(.fields.duration > 8e9)' out)" ""
}

@test "a stored file is not live and holds no watermark; a pipe has one right after the header" {
	convert_trace live sched-basic | ks-sched -o stored.rec
	records messages <stored.rec >stored.jsonl
	run -1 grep -E '"watermark"|"live": true' stored.jsonl
	convert_trace live sched-basic | ks-sched | tee copy.rec | records messages >piped.jsonl
	assert_equal "$(sed -n 2p piped.jsonl | jq -c '[.type, .copy]')" '["watermark",null]'
	cmp <(ks-dump stored.rec) <(ks-dump copy.rec)
	ks-merge copy.rec | records messages >again.jsonl
	run -1 grep -E '"watermark"|"live": true' again.jsonl
}

@test "ks-calib moves watermarks with the entries" {
	{ print_live_header && print_watermark 50 && print_entry 50 && print_end 1; } | records pack |
		ks-calib --offset -20 | records messages >out
	assert_equal "$(jq -r 'select(.type == "watermark" and .ts > 0).ts' out | uniq)" 30
}

@test "a broken or misplaced watermark is refused" {
	assert_error 'ts decreases from 50 to 49' ks-dump <({ print_live_header && print_watermark 50 && print_entry 49 && print_end 1; } | records pack)
	assert_error 'a watermark has no ts' ks-dump <({ print_live_header && print_watermark null; } | records pack)
	assert_error 'no machine of the header is live' ks-dump <({ print_live_header | sed s/true/false/ && print_watermark 5; } | records pack)
}

@test "SIGINT stops a reader of a batch, but not one of a live stream" {
	local is_live pid status
	mkfifo pipe
	for is_live in true false; do
		env --default-signal=INT ks-dump <pipe >"$is_live" 3>&- &
		pid=$! status=0
		exec 9<>pipe
		{ print_live_header | sed "s/true/$is_live/" && print_entry 10; } | records pack >&9
		wait_until test -s "$is_live"
		kill -INT $pid
		print_end 1 | records pack >&9
		exec 9>&-
		wait $pid || status=$?
		assert_equal "$is_live $status" "$is_live $($is_live && echo 0 || echo 130)"
	done
}
