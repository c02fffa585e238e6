#!/usr/bin/env bats
# Spans and sleeps in the other stages and programs.
load setup
load scenario
load span

make_nested_stream() {
	scenario <<-END | ks-span
		0 0 7 print buf=B|7|outer
		10 0 7 print buf=B|7|early
		30 0 7 print buf=E
		40 0 7 print buf=B|7|late
		70 0 7 print buf=E
		100 0 7 print buf=E
	END
}

@test "a second ks-span adds only what the stream lacks" {
	ks-span --kind irq "$TRACES/inv-b.dat" | ks-span "${CYCLE[@]}" -o first.rec
	ks-span --kind irq "${CYCLE[@]}" first.rec | ks-dump | cmp - <(ks-dump first.rec)
	count_kinds() { ks-dump --format jsonl | jq -r 'select(.event == "span").fields.kind' | sort | uniq -c; }
	diff <(ks-span first.rec | count_kinds | grep -v user) <(ks-span "$TRACES/inv-b.dat" | count_kinds)
	assert_equal "$(ks-span --begin 'print=cycle * begin' first.rec | count_kinds | awk '/user/ { print $1 }')" $((250 + 249))
}

@test "spans are the same before and after ks-sched" {
	diff <(ks-sched --sleeps "$TRACES/inv-b.dat" | list_spans) <(ks-span "$TRACES/inv-b.dat" | ks-sched | format_spans)
}

@test "ks-calib shifts spans, and refuses a step that would change their durations" {
	ks-span "$TRACES/multi-buffer.dat" -o buffers.rec
	assert_error "falsify .* put ks-calib before ks-span" ks-calib --drift 10 buffers.rec
	assert_error "a machine's buffers apart" ks-calib --stream 1 --offset 5 buffers.rec
	scenario >machines.rec <<-END
		0 0:0:0 7 send id=1
		4 1:1:0 9 reply id=1
	END
	ks-span --begin send --end reply --key id --name request machines.rec -o keyed.rec
	assert_error "the machines apart" ks-calib --stream 1 --offset 5 keyed.rec
	assert_equal "$(ks-calib --offset 2us keyed.rec | format_spans)" "span user request 9 2-6"
	ks-span machines.rec | ks-calib --stream 1 --offset 5 -o shifted.rec
}

@test "a window keeps the spans that end in it, and opens those that outlast it" {
	assert_equal "$(make_nested_stream | ks-filter --from 20us --to 50us | format_spans)" "span marker early 7 10-30
open_span marker late 7 40-50
open_span marker outer 7 0-50"
}

@test "a filter keeps an incomplete span, hidden, if it cannot tell whether it matches" {
	scenario <<-END | ks-span -o spans.rec
		0 0 7 irq_handler_entry eth irq=1
		1 0 7 irq_handler_exit irq=1
		5 0 7 irq_handler_exit irq=1
		6 0 7 print buf=B|7|open
	END
	list_kept() { ks-filter --where "$1" spans.rec | format_spans | cut -d' ' -f1,2 | paste -sd,; }
	assert_equal "$(list_kept 'kind == "marker"')" "open_span marker"
	assert_equal "$(list_kept 'name == "eth"')" "span irq,discarded_span irq"
	assert_equal "$(list_kept 'depth == 1')" "discarded_span irq,open_span marker"
}

@test "bins count nested time once, whichever spans a filter keeps" {
	list_times() { ks-histo --from 0 --to 100us --bins 4 --format jsonl | jq -sc 'map(.interval_time / 1000)'; }
	assert_equal "$(make_nested_stream | list_times)" "[25,25,25,25]"
	assert_equal "$(make_nested_stream | ks-filter --where 'name != "late"' | list_times)" "[25,25,25,25]"
	assert_equal "$(make_nested_stream | ks-filter --where 'name != "outer"' | list_times)" "[15,15,20,0]"
}

@test "a span over thousands of others, and a sleep within it, add no time twice" {
	{
		echo '0 0 7 print buf=B|7|outer'
		seq 1 3 6000 | awk '{ print $1, "0 7 print buf=B|7|inner"; print $1 + 1, "0 7 print buf=E" }'
		printf '%s\n' '6010 0 7 sched_switch 1 0' '6050 0 0 sched_waking 7 0' '6060 0 0 sched_switch 0 7' '7000 0 7 print buf=E'
	} | scenario | ks-span | ks-sched --sleeps -o spans.rec
	assert_equal "$(ks-histo --from 0 --to 7ms --bins 7 --format jsonl spans.rec | jq -sc 'map(.interval_time) | unique')" "[1000000]"
	assert_equal "$(ks-histo --by event --bins 1 --format jsonl spans.rec | jq 'select(.event == "sleep").interval_time')" 40000
}

@test "Perfetto gets frequency and idle events of its own, and sleeps as slices" {
	scenario <<-END | ks-sched --sleeps | ks-export | "$PYTHON" "$ROOT/tests/support/perfetto_rows.py" >rows
		0 0 7 cpu_frequency state=450000 cpu_id=1
		1 0 7 sched_switch 1 0
		2 0 0 cpu_idle state=4294967295 cpu_id=0
		5 0 0 sched_waking 7 0
		6 0 0 sched_switch 0 7
	END
	assert_equal "$(jq -r 'select(.typed and (.event | startswith("cpu_"))) | "\(.event) \(.fields.state) \(.fields.cpu_id)"' rows)" \
		"cpu_frequency 450000 1
cpu_idle 4294967295 0"
	assert_equal "$(jq -r 'select(.name == "sleep") | "\(.ts) \(.end)"' rows)" "1000 5000"
}

@test "spans survive JSON Lines, and are not derived again" {
	make_nested_stream >spans.rec
	ks-dump --format jsonl spans.rec >lines
	diff <(ks-pack lines | list_spans) <(format_spans <spans.rec)
	diff <(ks-pack --like spans.rec lines | list_spans) <(format_spans <spans.rec)
	ks-span "${CYCLE[@]}" "$TRACES/inv-b.dat" | ks-filter --event print,span | ks-dump --format jsonl | ks-pack -o packed.rec
	assert_error "user spans of an unknown definition" ks-span "${CYCLE[@]}" packed.rec
}

@test "a budget does not pass on a span without a begin, without an end or across a gap" {
	local fault
	check_budget() {
		{
			printf '%s\n' '0 0 7 print "buf=cycle 1 begin"' '5 0 7 print "buf=cycle 1 end"' "$@"
			printf '%s\n' '900 0 7 print "buf=cycle 9 begin"' '905 0 7 print "buf=cycle 9 end"'
		} | scenario | ks-span "${CYCLE[@]}" | ks-stat --fail-if 'max > 100us'
	}
	check_budget "400 0 7 tick"
	for fault in '800 0 7 print "buf=cycle 2 end"' '10 0 7 print "buf=cycle 2 begin"' \
		$'10 0 7 ks/lost_begin\n800 0 7 ks/lost count=2'; do
		run ! check_budget "$fault"
	done
}
