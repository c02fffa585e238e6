#!/usr/bin/env bats
# An interval kind that no program knows: a derived event with a duration field.
load setup

# Reads lines of "START END CPU PID", in the order of END. Writes a stream of ks/phase entries.
write_phases() {
	local start end cpu pid count=0
	{
		jq -nc '{type: "ksstream", version: [1, 0], machines: [{tasks: {hex: "0700000061707000"}}], streams: [{}]},
			{type: "format", machine: 0, id: -100, system: "ks", name: "phase",
			text: "name: phase\nID: 100\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\tfield:u8 duration;\toffset:8;\tsize:1;\tsigned:0;\n\nprint fmt: \"%u\", REC->duration\n"}'
		echo '[0, 0, 0, 7, 1, 255, {"hex": ""}]'
		while read -r start end cpu pid; do
			printf '[%d, 0, %d, %d, -100, 255, {"hex": "64000000%02x000000%02x"}]\n' \
				"$end" "$cpu" "$pid" "$pid" $((end - start))
			count=$((count + 1))
		done
		echo '[90, 0, 0, 7, 1, 255, {"hex": ""}]'
		echo "{\"type\": \"end\", \"count\": $((count + 2))}"
	} | records pack >phases.rec
}

@test "ks-histo splits an unknown kind of interval between bins, and counts it where it ends" {
	printf '%s\n' '20 40 0 7' '50 85 0 7' | write_phases
	assert_equal "$(ks-histo --bins 3 --format jsonl phases.rec | jq -sc 'map([.count, .intervals, .interval_time])')" \
		'[[1,0,10],[0,1,20],[1,1,25]]'
	assert_equal "$(ks-histo --bins 1 --by event --format jsonl phases.rec |
		jq -c 'select(.event == "phase") | [.intervals, .interval_time]')" '[2,55]'
}

@test "ks-plot draws an unknown kind of interval below its task or CPU, and nested time once" {
	printf '%s\n' '0 10 0 0' '30 40 0 7' '20 50 0 7' '70 80 0 7' | write_phases
	assert_equal "$(ks-plot --bins 9 --format text phases.rec | grep -E '^ +(CPU|app|phase)' | tr -s ' ')" \
		"$(printf ' %s\n' 'CPU 0 A.......A' 'phase *........' 'app 7 .........' 'phase ..***..*.')"
	assert_equal "$(ks-plot --bins 9 phases.rec | "$PYTHON" "$ROOT/tests/support/svg_lanes.py" |
		jq -c '[.lanes[3].boxes[] | select(.class == "other") | [.x, .width, (.tooltip | split("\n")[0])]]')" \
		'[[390,300,"app (7): phase, 30 ns, CPU 0"],[890,100,"app (7): phase, 10 ns, CPU 0"]]'
}

@test "ks-export writes an unknown kind of interval as slices, also where they overlap" {
	printf '%s\n' '0 10 0 0' '20 40 0 7' '20 50 0 7' '45 60 0 7' '70 80 0 7' | write_phases
	assert_equal "$(ks-export phases.rec | "$PYTHON" "$ROOT/tests/support/perfetto_rows.py" |
		jq -sc 'map(select(.row == "slice" and .group == "Intervals" and .name == "phase") | [.ts, .end, .track]) | sort')" \
		'[[0,10,"CPU 0"],[20,40,"app 7"],[20,50,"app 7"],[45,60,"app 7"],[70,80,"app 7"]]'
}
