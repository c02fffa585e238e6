#!/usr/bin/env bats
# The stages of a live pipeline release dead tasks, and keep their names and lives.
load setup

setup_file() {
	ks-read "$TRACES/sched-basic.dat" | "$PYTHON" "$ROOT/tests/support/short_tasks.py" 400000 |
		ks-merge -o "$BATS_FILE_TMPDIR/tasks.rec"
}

@test "400,000 short-lived tasks take under 64 MiB" {
	local command
	require_plain_build
	for command in ks-sched ks-span 'ks-snapshot --comm job' 'ks-filter --comm sh'; do
		read -ra command <<<"$command"
		[ "$(measure_peak_kib "${command[@]}" "$BATS_FILE_TMPDIR/tasks.rec")" -lt 65536 ]
	done
}

@test "400,000 short-lived tasks take under 64 MiB in each mode of ks-why" {
	local options
	require_plain_build
	for options in --waits --sleeps --spans '--range all' '--summary --by comm' '--summary --by comm --range all'; do
		read -ra options <<<"$options"
		[ "$(measure_peak_kib ks-why "${options[@]}" "$BATS_FILE_TMPDIR/tasks.rec")" -lt 65536 ]
	done
}

@test "400,000 short-lived tasks take under 64 MiB in ks-plot, whichever are named" {
	local options
	require_plain_build
	for options in '--top 10' '--comm first' '--comm job' '--pid 7' '--comm job --from 1s --to 1.1s'; do
		read -ra options <<<"$options"
		[ "$(measure_peak_kib ks-plot "${options[@]}" "$BATS_FILE_TMPDIR/tasks.rec")" -lt 65536 ]
	done
}

@test "ks-plot counts the tasks that it has moved to its temporary file" {
	ks-plot --comm job --top 3 -o plot.svg "$BATS_FILE_TMPDIR/tasks.rec" 2>notes
	grep -q '399999 tasks match; drawing the 3 ' notes
	TMPDIR=absent assert_error 'absent: cannot make a temporary file' ks-plot -o plot.svg "$BATS_FILE_TMPDIR/tasks.rec"
}

# Each life is a wait of 3 us behind sh, then a run of 3 us.
@test "ks-why explains each life of a released task once" {
	assert_equal "$(ks-why --range all --pid 1000 --format jsonl "$BATS_FILE_TMPDIR/tasks.rec" 2>/dev/null |
		jq -c '[.comm, .waiting, .running]' | sort | xargs)" '[first,3000,3000] [second,3000,3000]'
	assert_equal "$(ks-why --range all --summary --by comm --comm job --format jsonl "$BATS_FILE_TMPDIR/tasks.rec" 2>/dev/null |
		jq -c '[.count, (.causes[] | .kind, .comm, .duration)]' | xargs)" '[399999,task,sh,1199997000,running,job,1199997000]'
}

@test "past 32768 causes, ks-why folds tasks by name and loses no time" {
	assert_equal "$(ks-why --summary --pid 7 --format jsonl "$BATS_FILE_TMPDIR/tasks.rec" 2>/dev/null |
		jq -c '.causes | [(map(select(.pid)) | length), (map(.duration) | add), .[0].pid, .[0].comm]')" \
		"[32768,$((400001 * 3000)),null,\"job\"]"
}

@test "a released task's pid is reused by its next life" {
	assert_equal "$(ks-sched "$BATS_FILE_TMPDIR/tasks.rec" | ks-dump --event run --pid 1000 --format jsonl |
		jq -c '.fields | [.comm, .life, .duration]' | xargs)" '[first,0,3000] [second,1,3000]'
}

@test "a task keeps its name while 400,000 others come and go" {
	assert_equal "$(ks-filter --comm first "$BATS_FILE_TMPDIR/tasks.rec" | ks-dump --format jsonl |
		jq -c 'select(.event == "unknown_65000") | [.pid, .comm]')" '[1000,"first"]'
}

# The host runs the same tasks at the same times, so the vCPU waits during each run of a guest's task.
@test "ks-sched releases the tasks of a host and its guest, and still measures steal" {
	ks-read "$TRACES/sched-basic.dat" | "$PYTHON" "$ROOT/tests/support/short_tasks.py" 400000 host |
		ks-merge - "$BATS_FILE_TMPDIR/tasks.rec" >merged.rec
	assert_equal "$(ks-sched merged.rec | ks-dump --stream 1 --event run,wakeup_latency --pid 1000,400000 --format jsonl |
		jq -c '.fields | select(.comm != "first") | [.comm, .life, .steal, .steal_unknown]' | xargs)" \
		'[job,0,0,0] [job,0,3000,0] [second,1,0,0] [second,1,3000,0]'
	require_plain_build
	[ "$(measure_peak_kib ks-sched merged.rec)" -lt 65536 ]
}
