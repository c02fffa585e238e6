#!/usr/bin/env bats
# Tables on a terminal that is narrower than they are.
load setup

# run_on_terminal COLUMNS COMMAND: its output on a pseudo-terminal of that width.
run_on_terminal() {
	LC_ALL=C.UTF-8 script -qec "stty cols $1; $2" /dev/null </dev/null | tr -d '\r'
}

# Prose is left to wrap; only the lines of a table have two spaces between words.
get_table_width() {
	grep -E '[^ ]  +[^ ]' | LC_ALL=C.UTF-8 wc -L
}

get_titles() {
	head -n 1 | sed -E 's/^ +//; s/  +/,/g'
}

@test "no table is wider than its terminal" {
	local width command
	cp "$TRACES/after-b.dat" a.dat
	for width in 36 50 64 80 100; do
		for command in 'ks-stat --waits a.dat' 'ks-stat --runs a.dat' 'ks-stat --spans a.dat' \
			'ks-stat --hist a.dat' 'ks-stat --field prev_prio a.dat' \
			'ks-sched a.dat | ks-histo --by task --bins 3' 'ks-info a.dat'; do
			run_on_terminal $width "$command" | sed '/^machine/,/^$/d' >screen
			[ "$(get_table_width <screen)" -le $width ] || assert_equal "$(cat screen)" "$width columns"
		done
	done
}

@test "the latency table loses its least important columns first, and says how many" {
	local all=TASK,PID,WAIT,COUNT,MEAN,P50,P99,P99.9,MAX,MAX\ AT,MAX\ TOTAL
	cp "$TRACES/after-b.dat" a.dat
	run_on_terminal 80 'ks-stat --waits --top 4 a.dat' >screen
	assert_equal "$(get_titles <screen)" 'TASK,PID,WAIT,COUNT,P99,MAX,MAX AT,MAX TOTAL'
	grep -Fx '(3 more columns in a pipe or file)' screen
	grep -E '^ctl +331 +wakeup +702 +3.48 ms +3.579 ms ' screen
	assert_equal "$(run_on_terminal 40 'ks-stat --waits --top 4 a.dat' | get_titles)" TASK,PID,WAIT,MAX
	assert_equal "$(run_on_terminal 200 'ks-stat --waits a.dat')" "$(ks-stat --waits a.dat)"
	assert_equal "$(run_on_terminal 40 'ks-stat --waits a.dat | cat' | get_titles)" "$all"
	run_on_terminal 40 'ks-stat --waits a.dat -o table.txt'
	assert_equal "$(get_titles <table.txt)" "$all"
	assert_equal "$(run_on_terminal 40 'ks-stat --waits a.dat --format csv')" "$(ks-stat --waits a.dat --format csv)"
}

@test "a column that orders or judges the rows stays" {
	assert_equal "$(run_on_terminal 48 "ks-stat $TRACES/after-b.dat --comm ctl --sort p50 --fail-if 'p99.9 > 1s'" | get_titles)" \
		TASK,PID,WAIT,P50,P99.9,MAX
}

@test "ks-info keeps the columns on lost events" {
	run_on_terminal 60 "ks-info $TRACES/lost-events.dat" | grep -E '^stream +buffer .* events .* gaps +lost$'
}

@test "a long text loses its middle, by display width" {
	local text
	for text in "begin$(printf '%0100d' 0)end" "$(printf '漢%.0s' {1..50})"; do
		jq -nc --arg text "$text" '{ ts: 1, event: "e", fields: { text: $text } }'
	done | ks-pack >a.rec
	run_on_terminal 40 'ks-stat --by text a.rec' >screen
	assert_equal "$(get_table_width <screen)" 40
	grep -Ex 'begin0{10}\.\.\.0{12}end +1' screen
	grep -Ex '(漢){7}\.\.\.(漢){7} +1' screen
}

@test "a note loses its last phrases or words, and no part of a number" {
	local command="ks-stat --waits --comm rcuc/1 $TRACES/flight.dat"
	$command | grep -E '  1 open for 198.094 ms, [0-9]+ discarded'
	run_on_terminal 72 "$command" | grep -E '  1 open for 198.094 ms, \.\.\.$'
	run_on_terminal 52 "$command" | grep -E '  1 open for \.\.\.$'
}
