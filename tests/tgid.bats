#!/usr/bin/env bats
# The process of a task: from each kind of recording, under pid reuse, and after a filter.
load setup
load scenario

# list_pids OPTION...: the pids of the selected entries, in order.
list_pids() {
	ks-dump --format jsonl "$@" 2>/dev/null | jq -r .pid | paste -sd ' '
}

# list_times OPTION...: the microseconds of the selected entries of the event "mark".
list_times() {
	ks-dump --format jsonl --event mark "$@" 2>/dev/null | jq -r '.ts / 1000 % 1000000' | paste -sd ' '
}

# Pid 11 is a thread of process 10, then a process, then a task with an unrecorded task_newtask.
make_reuse_stream() {
	scenario <<-EOF
		1 0 1 task_newtask pid=10 clone_flags=0x1200000
		2 0 10 task_newtask pid=11 clone_flags=0x3d0f00
		3 0 10 sched_process_fork child_pid=11
		4 0 11 mark
		5 0 11 sched_process_exit pid=11
		6 0 1 task_newtask pid=11 clone_flags=0x1200000
		7 0 1 sched_process_fork child_pid=11
		8 0 11 mark
		9 0 11 sched_process_exit pid=11
		10 0 1 sched_process_fork child_pid=11
		11 0 11 mark
		12 0 1 task_newtask pid=12 clone_flags=0x3d0f00
		13 0 12 mark
	EOF
}

@test "clone flags give each task of a reused pid its own process" {
	make_reuse_stream >in.rec
	assert_equal "$(list_times --tgid 10 in.rec)" 4
	assert_equal "$(list_times --tgid 11 in.rec)" 8
}

@test "a task of unknown process matches no tgid, and a note says so" {
	make_reuse_stream >in.rec
	assert_equal "$(list_times --tgid 0-99999 in.rec)" '4 8'
	ks-dump --tgid 1 in.rec 2>notes >/dev/null
	grep -q 'does not state the process of some tasks' notes
}

@test "filters and windows keep each task's process" {
	local options
	make_reuse_stream >in.rec
	for options in '--event mark' '--pid 11' '--from 4us' '--invert --event task_newtask' '--invert --event sched_process_exit' '--hide --pid 11'; do
		# shellcheck disable=SC2086 # several options
		ks-filter $options in.rec | ks-filter --cpu 0 >filtered.rec
		assert_equal "$(list_times --tgid 10 filtered.rec)/$(list_times --tgid 11 filtered.rec)" 4/8
	done
}

@test "waits that are derived after a filter keep their process" {
	local trace=$TRACES/thread-exec-6.12rt.dat
	# trace-cmd report shows that pid 182 is a process, and creates the thread 183.
	ks-sched "$trace" | ks-dump --event wakeup_latency --fields duration --pid 182,183 >expected
	grep -q ,183, expected
	ks-filter --event 'sched/*' "$trace" | ks-sched |
		ks-dump --event wakeup_latency --fields duration --tgid 182 | cmp - expected
}

@test "a snapshot keeps the process of a task that was forked before it" {
	ks-sched "$TRACES/thread-exec-6.12rt.dat" |
		ks-snapshot --pid 183 --top 1 --before 1us --after 1us --output-directory snapshots
	assert_equal "$(list_pids --tgid 182 --pid 183 --event wakeup_latency snapshots/*)" 183
}

@test "perf's forks give each task of a reused pid its own process" {
	"$PYTHON" "$ROOT/tests/support/perf_data.py" write >in.data <<-EOF
		comm 0 5 5 server
		comm 0 5 6 server
		mark 1000 0 6 1
		fork 2000 6 6 5
		mark 3000 0 6 2
		round
	EOF
	assert_equal "$(list_times --tgid 5 in.data)/$(list_times --tgid 6 in.data)" 1/3
	assert_equal "$(ks-filter --from 3us in.data | list_times --tgid 6)" 3
}

print_text_lines() {
	local microseconds=0 pid tgid text
	while read -r pid tgid text; do
		printf '%16s-%-7d (%7s) [000] d..2. %5d.%06d: %s\n' task "$pid" "$tgid" 1 $((++microseconds)) "$text"
	done
}

@test "the TGID column of text is used, except for a pid that is reused" {
	print_text_lines >in.txt <<-EOF
		7 5 mark: a=1
		8 8 mark: a=1
		9 ------- mark: a=1
		7 5 sched_process_fork: comm=task pid=7 child_comm=task child_pid=8
		8 8 mark: a=1
	EOF
	assert_equal "$(list_times --tgid 5 in.txt)/$(list_times --tgid 1-100 in.txt)" 1/1
}

@test "gpuvis's table is read, and other text in its option is ignored" {
	tracedat pages <<<"option 8 $(printf '20 10\n3 3\n' | od -An -tx1 | tr -d ' \n')"$'\n0 1,2' >table.dat
	assert_equal "$(ks-read table.dat | records messages | jq -r 'select(.type? == "ksstream").machines[0].tgids.hex')" \
		0300000003000000140000000a000000
	tracedat pages <<<"option 8 $(printf '20 10\n3 x\n' | od -An -tx1 | tr -d ' \n')"$'\n0 1,2' >other.dat
	assert_error 'does not state the process' ks-dump --tgid 10 other.dat
}

@test "a recording without processes is refused, with what to record" {
	assert_error 'tgid.*task_newtask' ks-dump --tgid 1 "$TRACES/sched-basic.dat"
	assert_error 'tgid.*task_newtask' ks-histo --by tgid "$TRACES/sched-basic.dat"
}

@test "ks-histo --by tgid counts each process, and unknown ones together" {
	assert_equal "$(make_reuse_stream | ks-histo --by tgid --bins 1 --event mark --format jsonl |
		jq -r '"\(.tgid):\(.count)"' | paste -sd ' ')" 'null:2 10:1 11:1'
}

@test "the Perfetto export groups threads, and is read back with them" {
	ks-export "$TRACES/thread-exec-6.12rt.dat" >out.pftrace
	assert_equal "$("$PYTHON" "$ROOT/tests/support/perfetto_rows.py" <out.pftrace |
		jq -r 'select(.row == "thread" and .tgid == 182).pid' | sort | paste -sd ' ')" '182 183'
	assert_equal "$(list_pids --tgid 182 out.pftrace | tr ' ' '\n' | sort -u | paste -sd ' ')" '182 183'
}

@test "a snapshot keeps a process whose fork has left the backlog" {
	{
		echo '1 0 1 task_newtask pid=10 clone_flags=0'
		echo '2 0 10 task_newtask pid=11 clone_flags=0x10000'
		seq -f '%.0f 0 1 filler' 10 100 5000000
		echo '6000000 0 11 mark'
	} | scenario | ks-snapshot --event mark --before 1us --after 1us --output-directory snapshots
	assert_equal "$(list_pids --tgid 10 snapshots/*)" 11
}

# assert_same_selection TGID PIDS COMMAND...: --tgid gives the output of --pid, which is not empty.
assert_same_selection() {
	"${@:3}" --pid "$2" >expected 2>/dev/null
	[ -s expected ]
	"${@:3}" --tgid "$1" 2>/dev/null | cmp - expected
}

# check_process TRACE TGID PIDS. ks-plot explains the first of the pids, unless that is a range.
check_process() {
	local options
	for options in --waits --sleeps --runs '--range all' --summary; do
		read -ra options <<<"$options"
		assert_same_selection "$2" "$3" ks-why --top all --format jsonl "${options[@]}" "$1"
	done
	assert_same_selection "$2" "$3" ks-plot "$1"
	ks-sched "$1" 2>/dev/null | ks-filter --from +1us >filtered.rec
	assert_same_selection "$2" "$3" ks-why --top all --format jsonl filtered.rec
	assert_same_selection "$2" "$3" ks-plot filtered.rec
}

@test "ks-why and ks-plot select the threads of a process as --pid does" {
	check_process "$TRACES/thread-exec-6.12rt.dat" 182 182-183
	# No task has a pid in the first range.
	check_process "$TRACES/pf-deflate.pftrace" 456 999998-999999,456,461
}

# Pid 11 waits for 2 us as a thread of process 10, 3 us as a process, and 4 us in an unknown one.
make_reuse_waits() {
	local start=0 flags
	{
		echo '1 0 1 task_newtask pid=10 clone_flags=0'
		for flags in 0x10000 0 ''; do
			start=$((start + 10))
			[ -z "$flags" ] || echo "$start 0 10 task_newtask pid=11 clone_flags=$flags"
			echo "$start 0 10 sched_process_fork child_pid=11"
			echo "$((start + 1)) 0 10 sched_wakeup_new pid=11 comm=job prio=120 target_cpu=0"
			echo "$((start + 2 + start / 10)) 0 10 sched_switch prev_pid=10 prev_comm=sh prev_state=0 next_pid=11 next_comm=job"
			echo "$((start + 6)) 0 11 sched_process_exit pid=11"
			echo "$((start + 7)) 0 11 sched_switch prev_pid=11 prev_comm=job prev_state=16 next_pid=10 next_comm=sh"
		done
	} | scenario
}

@test "ks-why gives each task of a reused pid its own process" {
	local selection
	make_reuse_waits >in.rec
	for selection in 10:2000 11:3000 0-99:'2000 3000'; do
		assert_equal "$(ks-why --tgid "${selection%:*}" --pid 11 --format jsonl in.rec 2>/dev/null |
			jq .duration | sort | xargs)" "${selection#*:}"
		assert_equal "$(ks-why --range all --tgid "${selection%:*}" --pid 11 --format jsonl in.rec 2>/dev/null |
			jq .waiting | sort | xargs)" "${selection#*:}"
	done
}

@test "ks-why keeps a task whose exit is unrecorded out of the process that reuses its pid" {
	scenario >in.rec <<-EOF
		1 0 1 task_newtask pid=10 clone_flags=0
		10 0 10 task_newtask pid=11 clone_flags=0x10000
		11 0 10 sched_wakeup_new pid=11
		13 0 10 sched_switch prev_pid=10 prev_state=0 next_pid=11
		15 0 11 sched_switch prev_pid=11 prev_state=1 next_pid=10
		20 0 10 task_newtask pid=11 clone_flags=0
		21 0 10 sched_process_fork child_pid=11
		22 0 10 sched_wakeup_new pid=11
		25 0 10 sched_switch prev_pid=10 prev_state=0 next_pid=11
	EOF
	assert_equal "$(ks-why --range all --tgid 10 --pid 11 --format jsonl in.rec 2>/dev/null | jq .waiting)" 2000
	assert_equal "$(ks-why --range all --tgid 11 --format jsonl in.rec 2>/dev/null | jq .waiting)" 3000
}

@test "ks-plot gives a lane only to the tasks of a reused pid that are in the process" {
	make_reuse_waits >in.rec
	ks-plot --top 0 --tgid 11 in.rec 2>notes >/dev/null
	grep -q ' 1 tasks match' notes
	ks-plot --top 0 --tgid 10 in.rec 2>notes >/dev/null
	grep -q ' 2 tasks match' notes
	ks-plot --top 0 --tgid 0-99 in.rec 2>notes >/dev/null
	grep -q ' 3 tasks match' notes
}

@test "ks-why and ks-plot note unknown processes, and refuse a recording without any" {
	local program
	make_reuse_waits >in.rec
	for program in ks-why ks-plot; do
		"$program" --tgid 10 in.rec 2>notes >/dev/null
		grep -q 'does not state the process of some tasks' notes
		assert_error 'tgid.*task_newtask' "$program" --tgid 1 "$TRACES/sched-basic.dat"
	done
}

@test "ks-pack --like keeps the process of a reused pid, whose statement the lines lack" {
	"$PYTHON" "$ROOT/tests/support/perf_data.py" write <<-EOF | ks-read >perf.rec
		comm 0 5 5 server
		comm 0 5 6 server
		mark 1000 0 6 1
		fork 2000 6 6 5
		mark 3000 0 6 2
		round
	EOF
	ks-dump --format jsonl perf.rec | ks-pack --like perf.rec >packed.rec
	assert_equal "$(list_times --tgid 5 packed.rec)/$(list_times --tgid 6 packed.rec)" 1/3
	make_reuse_stream >in.rec
	ks-dump --format jsonl --event mark,task_newtask in.rec | sed 4d | ks-pack --like in.rec >packed.rec
	assert_equal "$(list_times --tgid 10 packed.rec)/$(list_times --tgid 11 packed.rec)" 4/8
}
