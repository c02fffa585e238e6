#!/usr/bin/env bats
# Every program gives an entry the name that its task had at the time, after any filter.
# shellcheck disable=SC2016 # jq's variables
load setup

# list_reported_names TRACE: "TS CPU EVENT PID NAME" for each event, from trace-cmd's text.
# The names in the trace must have no spaces.
list_reported_names() {
	trace-cmd report -N -t "$1" | awk '
		$2 !~ /^\[/ { next }
		{
			saved = pid = $1
			sub(/-[0-9]+$/, "", saved)
			sub(/.*-/, "", pid)
			gsub(/[.:]/, "", $3)
			sub(/:/, "", $4)
		}
		$4 ~ /^sched_(switch|wak|migrate_task|stat_|process_fork|process_exit)/ {
			for (i = 5; i < NF; i++)
				if ($i ~ /comm=/ && $(i + 1) !~ /=0$/)
					names[substr($(i + 1), index($(i + 1), "=") + 1)] = substr($i, index($i, "=") + 1)
		}
		$4 == "sched_process_exec" { names[pid] = $5; sub(/.*[=\/]/, "", names[pid]) }
		{ print $3, substr($2, 2) + 0, $4, pid, (pid in names) ? names[pid] : saved }'
}

list_dumped_names() {
	ks-dump --format jsonl "$@" |
		jq -r 'select(.system != "ks" and .orig_pid == null) | "\(.ts) \(.cpu) \(.event) \(.pid) \(.comm)"'
}

# assert_program_names STREAM EXPECTED: the stream's events and names are the lines of EXPECTED.
assert_program_names() {
	local name
	[ -s "$2" ]
	list_dumped_names "$1" | diff "$2" -
	ks-dump --format csv "$1" | awk -F, 'NR > 1 && $6 != "ks" { print $1, $3, $7, $4, $5 }' | diff "$2" -
	diff <(cut -d' ' -f3- "$2" | sort | uniq -c | awk '{ print $2, $3, $4, $1 }' | sort) \
		<(ks-stat --by event,pid,comm --format jsonl "$1" |
			jq -r 'select(.system != "ks") | "\(.event) \(.pid) \(.comm) \(.count)"' | sort)
	# A cell has the name at its last entry.
	ks-histo --bins 5000 --by task --format jsonl "$1" | jq -r '"\(.last_ts) \(.pid) \(.comm)"' | sort >cells
	[ -s cells ]
	assert_equal "$(cut -d' ' -f1,4,5 "$2" | sort | comm -13 - cells)" ""
	for name in mixed ls usleep; do
		ks-filter --comm "$name" "$1" | list_dumped_names | diff <(awk -v name="$name" '$5 == name' "$2") -
	done
}

read_basic_trace() {
	ks-read "$TRACES/sched-basic.dat" -o basic.rec
	list_reported_names "$TRACES/sched-basic.dat" >all
}

# Pid 7 is saved as "late", and is "early" from 10 us and "renamed" from 40 us.
pack_renamed_task() {
	ks-pack -o renamed.rec <<-'LINES'
		{"ts":"1us","cpu":1,"pid":7,"comm":"late","event":"note"}
		{"ts":"10us","pid":0,"event":"sched_waking","fields":{"pid":7,"comm":"early"}}
		{"ts":"20us","pid":0,"event":"sched_switch","fields":{"next_pid":7}}
		{"ts":"30us","pid":7,"event":"step"}
		{"ts":"40us","pid":7,"event":"sched_stat_runtime","fields":{"pid":7,"comm":"renamed"}}
		{"ts":"50us","pid":7,"event":"step"}
		{"ts":"60us","pid":7,"event":"sched_waking","fields":{"pid":8,"comm":"woken"}}
		{"ts":"70us","cpu":1,"pid":0,"event":"sched_switch","fields":{"next_pid":8}}
	LINES
}

list_step_names() {
	ks-dump --format jsonl "$@" | jq -cs 'map(select(.event == "step").comm)'
}

@test "all programs name each entry's task as trace-cmd's fields do" {
	read_basic_trace
	# The saved names are insufficient: pid 170 is ls only after its exec.
	grep -q ' 170 mixed$' all
	grep -q ' 170 ls$' all
	assert_program_names basic.rec all
}

@test "names are the same after a filter by event, by CPU and by time" {
	read_basic_trace
	ks-filter --event sched_waking,sched_process_exec basic.rec -o events.rec
	awk '$3 == "sched_waking" || $3 == "sched_process_exec"' all >expected
	assert_program_names events.rec expected

	ks-filter --cpu 2 events.rec -o cpu.rec
	awk '$2 == 2' expected >expected-on-cpu
	assert_program_names cpu.rec expected-on-cpu

	ks-filter --from 7.21s basic.rec -o time.rec
	awk '$1 >= 7210000000' all >expected
	assert_program_names time.rec expected
}

@test "ks-stat gives the same names with ks-sched and a filter before it" {
	local options=(--by 'event,pid,comm' --format csv)
	read_basic_trace
	ks-stat "${options[@]}" basic.rec | grep -E ',sched_(switch|waking),' | sort >expected
	[ -s expected ]
	ks-sched basic.rec | ks-filter --event sched_switch,sched_waking | ks-stat "${options[@]}" |
		grep ^sched, | sort | diff expected -
}

@test "a window of ks-read has the names from before it" {
	local start
	read_basic_trace
	# Each of these starts a window, and is of a task that has another name later.
	awk '$3 == "sched_waking" && $5 == "mixed" && count++ < 8 { print $1 }' all >starts
	awk '$3 == "sched_wakeup_new" && $5 == "trace-cmd" { print $1 }' all >>starts
	[ -s starts ]
	while read -r start; do
		ks-read --from "$start" "$TRACES/sched-basic.dat" | list_dumped_names |
			diff <(awk -v start="$start" '$1 >= start' all) -
	done <starts
}

@test "names that a filter has written survive calibration, merging and a round trip" {
	pack_renamed_task
	ks-filter --event step renamed.rec -o steps.rec
	assert_equal "$(list_step_names steps.rec)" '["early","renamed"]'
	assert_equal "$(ks-calib --offset 15us steps.rec | ks-merge steps.rec - | list_step_names)" \
		'["early","early","renamed","renamed"]'
	ks-dump --format jsonl steps.rec >steps.jsonl
	assert_equal "$(ks-pack steps.jsonl | list_step_names)" '["early","renamed"]'
	assert_equal "$(ks-pack --like steps.rec steps.jsonl | list_step_names)" '["early","renamed"]'
}

@test "the first column of text keeps the saved name, and ks/task_name entries are not printed" {
	pack_renamed_task
	assert_equal "$(ks-filter --event step renamed.rec | ks-dump | awk '{ print $1 }' | paste -sd ' ')" 'late-7 late-7'
	assert_equal "$(ks-filter --event step renamed.rec | ks-histo --bins 1 --by task --format jsonl |
		jq -c '[.count, .first_index, .last_index]')" '[2,0,1]'
}

@test "ks-why, ks-sched, ks-plot and ks-export name a task alike, also without the event that renamed it" {
	local stream
	pack_renamed_task
	ks-filter --invert --event sched_stat_runtime renamed.rec -o filtered.rec
	for stream in renamed.rec filtered.rec; do
		assert_equal "$(ks-why --pid 8 --format jsonl "$stream" | jq -c '[.comm, .waker.comm]')" '["woken","renamed"]'
		assert_equal "$(ks-sched "$stream" | ks-dump --format jsonl |
			jq -cs 'map(select(.pid == 7 and .system == "ks" and .ts > 10000) | [.event, .comm])')" \
			'[["wakeup_latency","early"],["run","renamed"]]'
		ks-plot --format text "$stream" | grep -q '^ *renamed 7 '
		assert_equal "$(ks-export "$stream" | "$PYTHON" "$ROOT/tests/support/perfetto_rows.py" |
			jq -c 'select(.row == "thread" and .pid == 7).comm')" '"renamed"'
	done
}

@test "without runs, ks-plot shows the name at each event" {
	pack_renamed_task
	assert_equal "$(ks-filter --event step renamed.rec | ks-plot | "$PYTHON" "$ROOT/tests/support/svg_lanes.py" |
		jq -c '[.lanes[0].boxes[].tooltip | values | split(" ")[0]]')" '["early","renamed"]'
}

@test "a task_rename without a pid does not rename the caller" {
	ks-read "$TRACES/rename-without-pid.dat" -o a.rec
	assert_equal "$(ks-stat --by pid,comm --format jsonl a.rec | jq -c 'select(.pid == 7) | [.comm, .count]')" '["main",4]'
	assert_equal "$(ks-why --pid 8 --format jsonl a.rec | jq -c '[.comm, .waker.comm]')" '["worker","main"]'
}

@test "a wait's name does not undo a rename at the same timestamp" {
	ks-pack <<-'LINES' | ks-sched | ks-filter --comm new --event step -o a.rec
		{"ts":10,"pid":0,"event":"sched_waking","fields":{"pid":7,"comm":"old"}}
		{"ts":20,"pid":0,"event":"sched_switch","fields":{"next_pid":7}}
		{"ts":20,"pid":7,"event":"task_rename","fields":{"pid":7,"newcomm":"new"}}
		{"ts":30,"pid":7,"event":"step"}
	LINES
	assert_equal "$(list_step_names a.rec)" '["new"]'
}

@test "exec gives a task its file's base name, truncated to 15 bytes, unless the file is a descriptor" {
	assert_equal "$(ks-pack <<-'LINES' | list_step_names
		{"ts":1,"pid":7,"comm":"sh","event":"step"}
		{"ts":2,"pid":7,"event":"sched_process_exec","fields":{"filename":"/usr/bin/a-rather-long-program","pid":7}}
		{"ts":3,"pid":7,"event":"step"}
		{"ts":4,"pid":7,"event":"sched_process_exec","fields":{"filename":"/dev/fd/3","pid":7}}
		{"ts":5,"pid":7,"event":"step"}
		{"ts":6,"pid":7,"event":"sched_process_exec","fields":{"filename":"ls","pid":7}}
		{"ts":7,"pid":7,"event":"step"}
	LINES
	)" '["sh","a-rather-long-p","a-rather-long-p","ls"]'
}

@test "a filter leaves every remaining line of JSON as it was, after loss, merging and ks-sched" {
	local filter options
	ks-merge <(ks-read "$TRACES/lost-events.dat") <(ks-read "$TRACES/multi-buffer.dat") \
		<(ks-read "$TRACES/marker-names.dat") <(ks-read "$TRACES/bio-a.dat") 2>/dev/null | ks-sched -o a.rec
	ks-dump --format jsonl a.rec | LC_ALL=C sort >all
	for filter in '--cpu 1' '--invert --event sched/*' '--event kernel_stack,print' '--comm *e*' '--stream 1'; do
		read -ra options <<<"$filter"
		ks-filter "${options[@]}" a.rec | ks-filter --invert --cpu 3 | ks-dump --format jsonl |
			grep -av '"visible":' | LC_ALL=C sort >filtered
		[ -s filtered ]
		assert_equal "$(LC_ALL=C comm -13 all filtered)" ""
	done
}
