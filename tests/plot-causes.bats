#!/usr/bin/env bats
# The causes and spans that ks-plot draws. The times are those of trace-cmd report -t, and the
# delays were injected. A lane is 900 pixels wide, from x = 190.
load setup

# query_svg FILTER OPTION...: a jq filter on what the SVG shows.
query_svg() {
	local filter=$1
	shift
	ks-plot "$@" | "$PYTHON" "$ROOT/tests/support/svg_lanes.py" | jq -rc "
		def boxes(\$lane; \$class): .lanes[] | select(.name == \$lane).boxes[] | select(.class == \$class);
		def wide: select(.width > 100);
		$filter"
}

# Cycle 121 of inv-c.dat, at 30 us a pixel. ctl sleeps at 12.536082154, medium runs from then until
# 12.555207788, and low until it wakes ctl at 12.557286162.
INVERSION=(--from 12.533s --to 12.56s --pid 138)

@test "a priority inversion is named, and its tasks get lanes in the order of the chain" {
	assert_equal "$(query_svg '.texts[0], .texts[1], [.lanes[].name]' "${INVERSION[@]}" "$TRACES/inv-c.dat")" \
		'Priority inversion: ctl (138) was blocked on low (139) for 21.204 ms while low waited behind medium (140)
27.000 ms, from 12.533000000 to 12.560000000 s; priorities: ctl RT 80, medium RT 50, low RT 10
["CPU 0","ctl 138","cause","low 139","medium 140"]'
}

@test "a blocked task's box ends at its waker's arrow" {
	assert_equal "$(query_svg '(boxes("ctl 138"; "blocked") | wide | .x, .width, .tooltip),
		(.arrows[] | select(.x > 900) | [.x, .from, .to])' "${INVERSION[@]}" "$TRACES/inv-c.dat")" '292.7
706.8
ctl (138): blocked on low, 21.204 ms, CPU 0
12.536082154 to 12.557286162 s
[999.5,"low 139","ctl 138"]'
}

@test "a terminal shows who is blocked on whom, and who is ready behind whom" {
	ks-plot "${INVERSION[@]}" --bins 54 --format text "$TRACES/inv-c.dat" >screen
	grep -Eq '^ +ctl 138 .{6,7}-+ blocked on low, 21.204 ms -+' screen
	grep -Eq '^ +cause +A+ low waited behind medium A+C{4,5} *$' screen
	grep -Eq '^ +low 139 .*~ ready behind medium, 20\.[0-9]+ ms ~+C{4}' screen
	grep -Eq '^ +medium 140 .{5,7}A{37}' screen
}

@test "the chain is found in a stream as in the recording, with or without ks-sched" {
	ks-plot "${INVERSION[@]}" "$TRACES/inv-c.dat" -o expected.svg
	ks-read "$TRACES/inv-c.dat" | ks-plot "${INVERSION[@]}" | cmp - expected.svg
	ks-sched "$TRACES/inv-c.dat" | ks-plot "${INVERSION[@]}" | cmp - expected.svg
}

@test "--top limits the lanes of the chain, and the first of several pids is explained" {
	assert_equal "$(query_svg '[.lanes[1:][].name]' "${INVERSION[@]}" --top 2 "$TRACES/inv-c.dat")" \
		'["ctl 138","cause","low 139"]'
	assert_equal "$(query_svg '[.lanes[1:][].name]' --from 12.537s --to 12.557s --pid 139,138 "$TRACES/inv-c.dat")" \
		'["low 139","cause","medium 140","ctl 138"]'
}

@test "a chain through a pipe, a futex and a socket is followed to its end" {
	# Cycle 120 begins at 24.669955861, and takes 20.657 ms.
	assert_equal "$(query_svg '(.texts[0] | sub(".* while "; "")), [.lanes[3:][].name],
		[.arrows[] | select(.x > 900 and .x < 1020 and .from > .to) | [.from, .to]][1:3]' \
		--from 24.668s --to 24.693s --comm ctl "$TRACES/chain-c.dat")" 'stageC (153) ran
["stageA 151","stageB 152","stageC 153"]
[["stageB 152","stageA 151"],["stageC 153","stageB 152"]]'
}

@test "a wait behind an interrupt is not drawn on an idle CPU, also where no task is named" {
	# ctl waits from 40.905593691 to 40.909694851, within one local_timer interrupt.
	local range=(--from 40.905s --to 40.91s --bins 50) tasks
	for tasks in '--pid 180' '--top 256'; do
		# shellcheck disable=SC2086 # an option and its argument
		ks-plot "${range[@]}" $tasks --cpu 1 --format text "$TRACES/bio-a.dat" >screen
		grep -Eq '^ +CPU 1 .{5,6}!+ irq local_timer, 4\.[01][0-9]+ ms !+.{3}$' screen
		tr '\n' ' ' <screen | grep -Eq '^[^ ]+ \([0-9]+\) waited 4\.[0-9]+ ms while irq local_timer ran on CPU 1'
	done
}

@test "a timer's lateness is drawn before the wait, with its cause" {
	# cyclictest saw 95.818 ms; the waking is at 149.264629672.
	assert_equal "$(query_svg '.texts[0], (boxes("cyclictest 167"; "late") | wide | .x + .width | round)' \
		--from 149.16s --to 149.277s --pid 167 "$TRACES/cyc.dat")" \
		'The timer of cyclictest (167) was late by 95.519 ms while softirq SCHED ran on CPU 1
995'
}

@test "a throttled wait is drawn as such, and blames no bystander" {
	# ctl waits from 38.968060545 to 38.988043332, and in rtby-c from 47.106344426 to 47.126384065.
	assert_equal "$(query_svg '.lanes[1].boxes[] | select(.class == "throttled") | wide | [.x, .width]' \
		--from 38.965s --to 38.992s --comm ctl "$TRACES/rt-c.dat")" '[292,666.1]'
	query_svg '.texts[0], .lanes[].name' --from 47.103s --to 47.13s --comm ctl "$TRACES/rtby-c.dat" >texts
	grep -q '^ctl ([0-9]*) waited 20.040 ms, throttled by' texts
	run ! grep bystander texts
}

@test "the time that the host steals from a guest's run has the host's task as its cause" {
	# victim's run of 63384890 ns ends at 74.228444926.
	ks-merge "$TRACES"/kvm-2-{host,guest}.dat -o a.rec
	query_svg '.texts[0], .lanes[].name' --from 74.16s --to 74.235s --pid 170 --stream 1 a.rec >texts
	grep -Eq '^victim \(170\) had CPU 1 for 63.385 ms while host-hog \([0-9]+\) ran on the host$' texts
	grep -q '^CPU 1/KVM ' texts
	grep -q '^host-hog ' texts
}

@test "a span that fills the range is the subject, and is drawn below its task" {
	ks-span --begin 'print=cycle * begin' --end 'print=cycle * end' "$TRACES/inv-c.dat" -o a.rec
	assert_equal "$(query_svg '.texts[0], (boxes("spans"; "span") | wide | .x, .width)' "${INVERSION[@]}" a.rec)" \
		'Priority inversion: "cycle 121" took ctl (138) 21.283 ms while low (139) waited behind medium (140)
292.1
709.4'
}

@test "after ks-sched --sleeps, every task lane has its sleeps" {
	ks-sched --sleeps "$TRACES/inv-c.dat" -o a.rec
	assert_equal "$(query_svg '(boxes("ctl 138"; "blocked") | wide | .width), ([boxes("ctl 138"; "sleep")] | length > 0)' \
		--from 12.533s --to 12.56s --top 256 a.rec)" $'706.8\ntrue'
}

# Reads lines of "TS TEXT", and writes them as markers of pid 7 to a stream with spans.
write_markers() {
	jq -Rc 'capture("(?<ts>[0-9]+) (?<text>.*)") | {ts: (.ts | tonumber), pid: 7, event: "print", fields: {buf: .text}}' |
		ks-pack | ks-span -o a.rec
}

@test "nested spans get a row for each level, and their names stay text" {
	printf '%s\n' '0 B|7|<outer>' '100 B|7|a&b' '150 B|7|'$'\e[2J' '350 E' '400 E' '500 B|7|next' '700 E' '900 E' | write_markers
	assert_equal "$(query_svg '.lanes[2:][] | [.name, (.boxes[] | select(.class == "span") | [.x, .width])]' a.rec)" \
		'["marker",[190,900]]
["level 2",[290,300],[690,200]]
["level 3",[340,200]]'
	query_svg '.texts[]' a.rec | grep -Fqx 'a&b, 300 ns'
	ks-plot --format text a.rec >screen
	grep -Fq ' <outer>, 900 ns ' screen
	run ! grep -P '[\x00-\x1f]' screen
}

@test "nested spans that share a bin count once" {
	printf '%s\n' '0 B|7|a' '10 E' '20 B|7|b' '30 B|7|c' '40 E' '50 E' '900000 x' | write_markers
	assert_equal "$(query_svg 'boxes("marker"; "tip").tooltip | split("\n")[0]' a.rec)" \
		'3 short intervals, 40 ns in all. The longest:'
}

@test "spans beyond the last row are counted" {
	{
		seq -f '%g B|7|f' 1 8
		seq -f '%g E' 892 899
	} | write_markers
	assert_equal "$(query_svg '.lanes[-1].name' a.rec 2>notes)" 'level 6'
	grep -q '2 spans are not drawn' notes
}

@test "a CPU's frequency is a band of proportional height, and its idle states are named" {
	ks-pack <<-'LINES' | ks-span --kind frequency,idle -o a.rec
		{"ts":0,"cpu":0,"event":"cpu_frequency","fields":{"cpu_id":1,"state":300000}}
		{"ts":100,"cpu":1,"event":"cpu_idle","fields":{"cpu_id":1,"state":2}}
		{"ts":450,"cpu":0,"event":"cpu_frequency","fields":{"cpu_id":1,"state":900000}}
		{"ts":700,"cpu":1,"event":"cpu_idle","fields":{"cpu_id":1,"state":4294967295}}
		{"ts":900,"cpu":0,"event":"cpu_frequency","fields":{"cpu_id":1,"state":300000}}
	LINES
	assert_equal "$(query_svg '[.lanes[].name]' a.rec)" '["CPU 0","CPU 1","frequency","idle"]'
	ks-plot a.rec | grep -Eq 'class="frequency" d="M190 [0-9]+v6H640v-6zM640 [0-9]+v20H1090v-20z"'
	ks-plot --bins 36 --format text a.rec >screen
	grep -Eqx ' +frequency 3+ 300 MHz 3+9+ 900 MHz 9+' screen
	grep -Eqx ' +idle \.{4}\*+ state 2, 600 ns \*+\.{8}' screen
}
