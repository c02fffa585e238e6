#!/usr/bin/env bats
# ks-live --markers on a copy of tracefs, which tests/support/ks-live-mock.c passes off as mounted.
load setup

# Makes ./mock: one CPU, an idle top buffer with the clock local, and an instance to be created.
create_mock() {
	local buffer
	export KS_LIVE_PROGRAM=$BUILD/support/ks-live-mock
	for buffer in mock mock/instances/unused; do
		mkdir -p "$buffer"/{options,per_cpu/cpu0}
		cp -r "$TRACES/tracefs/events" "$buffer"
		touch "$buffer"/{buffer_size_kb,free_buffer,trace_marker,per_cpu/cpu0/trace_pipe_raw} \
			"$buffer/events/sched/sched_switch/enable"
		echo 0 | tee "$buffer"/{tracing_on,events/enable,options/{overwrite,disable_on_free}} >/dev/null
		echo nop >"$buffer/current_tracer"
		echo '[local] global mono' >"$buffer/trace_clock"
		echo 'entries: 0' >"$buffer/per_cpu/cpu0/stats"
	done
}

# get_settings DIRECTORY: its clock, overwrite and tracing_on.
get_settings() {
	local file
	for file in trace_clock options/overwrite tracing_on; do
		printf '%s\n' "$(<"$1/$file")"
	done | xargs
}

checksum_top_buffer() {
	find mock -path mock/instances -prune -o -type f -exec md5sum {} + | sort
}

# start_with_marker DIRECTORY: starts ks-live, and waits for a marker in that buffer to reach ./out.
start_with_marker() {
	local pipe=$1/per_cpu/cpu0/trace_pipe_raw
	rm "$pipe"
	mkfifo "$pipe"
	exec 9<>"$pipe"
	ks-live --tracefs mock -e sched_switch --markers 3>&- 9>&- > >(exec ks-dump --format jsonl >out 3>&- 9>&-) &
	live_pid=$!
	wait_until grep -qsx 1 "mock/instances/ks-live-$live_pid/tracing_on"
	# The marker is 2 s in the future, so that it is not late on a slow machine.
	"$PYTHON" - "$(sed -n 's/^ID: //p' mock/events/ftrace/print/format)" >&9 <<-'END'
		import struct, sys, time
		item = struct.pack("<IHBBiQ8s", 6, int(sys.argv[1]), 0, 0, 7, 0, b"hello\n")
		sys.stdout.buffer.write((struct.pack("<QQ", time.monotonic_ns() + 2 * 10**9, len(item)) + item).ljust(4096, b"\0"))
	END
	wait_until grep -qs hello out
}

stop_live() {
	kill -TERM "$live_pid"
	wait "$live_pid"
}

teardown() {
	local pid
	for pid in $(jobs -pr); do
		[ "$pid" != "${live_pid:-}" ] || kill "$pid"
	done
}

# assert_markers_refused PREFIX...: under that command. The top buffer must be unchanged, and the instance removed.
assert_markers_refused() {
	local before
	before=$(checksum_top_buffer)
	assert_error 'markers: this kernel has them only in the top buffer, which other tracing uses' \
		"$@" ks-live --tracefs mock -e sched_switch --markers --duration 10ms
	assert_equal "$(checksum_top_buffer)" "$before"
	assert_equal "$(ls mock/instances)" unused
}

@test "with copy_trace_marker, markers come from the instance, and a busy top buffer is left alone" {
	local before
	create_mock
	echo 0 >mock/instances/unused/options/copy_trace_marker
	echo function >mock/current_tracer
	before=$(checksum_top_buffer)
	start_with_marker mock/instances/unused
	assert_equal "$(cat "mock/instances/ks-live-$live_pid/options/copy_trace_marker")" 1
	stop_live
	assert_equal "$(jq -c '[.stream, .pid, .event]' out)" '[0,7,"print"]'
	assert_equal "$(checksum_top_buffer)" "$before"
	assert_equal "$(ls mock/instances)" unused
}

@test "without --markers, copy_trace_marker stays off" {
	create_mock
	echo 0 >mock/instances/unused/options/copy_trace_marker
	ks-live --tracefs mock -e sched_switch --duration 10ms | ks-dump
	assert_equal "$(cat mock/instances/unused/{options/copy_trace_marker,events/sched/sched_switch/enable} | xargs)" '0 1'
}

@test "without copy_trace_marker, the top buffer is stream 1, and its settings are restored" {
	create_mock
	start_with_marker mock
	assert_equal "$(get_settings mock)" 'mono 1 1'
	stop_live
	assert_equal "$(jq -c '[.stream, .pid, .event]' out)" '[1,7,"print"]'
	assert_equal "$(get_settings mock)" 'local 0 0'
}

@test "--markers is refused while the top buffer has a tracer, an enabled event or a stopped recording" {
	local setting
	for setting in current_tracer=function events/enable=X events/enable=1 'per_cpu/cpu0/stats=entries: 3'; do
		rm -rf mock
		create_mock
		echo "${setting#*=}" >"mock/${setting%%=*}"
		assert_markers_refused env
	done
}

@test "--markers is refused while another ks-live reads the top buffer" {
	create_mock
	assert_markers_refused flock --close mock/trace_marker
}
