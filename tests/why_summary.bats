#!/usr/bin/env bats
# ks-why --summary with --by comm and --baseline.
load setup
load scenario
load why

CHANGES='"\(.comm) \(.status) \(.baseline.duration / 1000) \(.duration / 1000): " +
	(.causes | map("\(.comm) \(.baseline / 1000) \(.duration / 1000)") | join(", "))'

# write_waits FILE [VICTIM_PID VICTIM HOG_PID HOG MICROSECONDS]...: each is one wait on CPU 0.
write_waits() {
	local file=$1 ts=0
	shift
	while [ $# -gt 0 ]; do
		echo "$ts 0 0 sched_switch R $3 next_comm=$4"
		echo "$((ts + 1)) 0 $3 sched_waking $1 0 comm=$2"
		ts=$((ts + 1 + $5))
		echo "$ts 0 $3 sched_switch S $1 prev_comm=$4 next_comm=$2"
		echo "$((ts + 1)) 0 $1 sched_switch S 0 prev_comm=$2 next_comm=swapper"
		echo "$((ts + 2)) 0 0 sched_waking ${8:-99} 0"
		ts=$((ts + 2))
		shift 5
	done | head -n -1 | scenario >"$file"
}

@test "--by comm folds victims and causes by name" {
	write_waits in.rec 7 web 20 cc 100 8 web 21 cc 50 8 web 22 ld 30 9 db 23 cc 10
	assert_equal "$(query_why "\"\(.pid) \(.comm) \(.count): \(.causes | $SHARES)\"" --summary --by comm --comm web,db in.rec)" \
		'null web 3: task cc 150|task ld 30|null db 1: task cc 10'
	assert_equal "$(query_why .pid --summary --by pid --comm web,db in.rec)" '7|8|9'
	ks-why --summary --by comm in.rec >report
	grep '^1\. web waited 180.000 us in 3 waits$' report
	grep '150.000 us  task  *cc$' report
	ks-why --summary --by comm --format csv in.rec | grep '^0,,web,3,180000,0,0,task,,cc,,150000$'
}

@test "--by comm counts consecutive wakers with one name once" {
	scenario >in.rec <<-EOF
		0  0 7  sched_switch S 20 prev_comm=web next_comm=worker
		10 0 20 sched_waking 21 0 comm=worker
		10 0 20 sched_switch S 21 prev_comm=worker next_comm=worker
		30 0 21 sched_waking 7 0 comm=web
		30 0 21 sched_switch S 7 prev_comm=worker next_comm=web
	EOF
	assert_equal "$(ks-why --summary --by comm --sleeps --pid 7 --format jsonl in.rec |
		jq -c '.causes | map([.kind, .comm, .duration, .waker_chain])')" \
		'[["running","worker",30000,[{"pid":null,"comm":"worker"}]]]'
}

@test "--baseline pairs tasks and causes by name, the largest increase first" {
	write_waits before.rec 7 web 20 cc 100 7 web 21 ld 40 8 db 22 cc 500 9 cron 23 cc 20
	write_waits after.rec 17 web 30 cc 110 17 web 31 gzip 200 18 db 32 cc 400 19 mail 33 cc 5
	set -- --summary --comm web,db,cron,mail --baseline before.rec after.rec
	assert_equal "$(query_why "$CHANGES" "$@" 2>notes)" \
		'web paired 140 310: gzip 0 200, cc 100 110, ld 40 0|mail new 0 5: cc 0 5|cron gone 20 0: cc 20 0|db paired 500 400: cc 500 400'
	assert_equal "$(query_why '"\(.comm) \(.few_samples)"' --top 2 "$@")" 'web true|mail false'
	ks-why "$@" | tr -s ' ' >report
	grep -x '1. web waited 310.000 us in 2 waits (before: 2 waits)' report
	grep -Fx ' 140.000 us 310.000 us +121%? all' report
	grep -Fx ' 40.000 us - gone? task ld' report
	grep -Fx ' - 5.000 us new all' report
	grep -Fx 'Totals: 2 paired, 1 new, 1 gone. A ? marks a change from too few samples.' report
	ks-why --format csv "$@" | grep -x '0,,web,2,310000,0,0,task,,ld,,0,2,140000,0,0,paired,1.214286,true,40000'
}

# get_figures TRACE FROM TO: the count and sum of the waits of ctl, and the share of logger.
get_figures() {
	query_why '[.count, .duration, ([.causes[] | select(.comm == "logger").duration] | add // 0)] | join(" ")' \
		--summary --by comm --comm ctl --from "$2" --to "$3" "$TRACES/$1.dat"
}

# From trace-cmd report, between the first and last marker. Interrupts that hit logger are not its time.
@test "the recorded pairs have their reference figures" {
	assert_equal "$(get_figures before-c 65.545160743 66.244177626)" '699 15703059 735408'
	assert_equal "$(get_figures after-c 72.032843502 72.779845886)" '699 80416426 64707022'
	assert_equal "$(get_figures before-b 89.231070581 89.939025701)" '699 23044561 0'
	assert_equal "$(get_figures after-b 97.669977880 98.476956842)" '701 141842618 120294533'
}

@test "the recorded pairs name ctl and logger first" {
	for pair in b:0 c:735408; do
		assert_equal "$(query_why '[.comm, .few_samples, .causes[0].comm, .causes[0].baseline] | join(" ")' --summary --top 1 \
			--baseline "$TRACES/before-${pair%:*}.dat" "$TRACES/after-${pair%:*}.dat" 2>notes)" "ctl false logger ${pair#*:}"
	done
}

@test "each side of a comparison equals its own summary, for every subject" {
	local subject
	list_causes() { jq -c ".comm as \$task | .name as \$span | .causes[] | select(.$1 > 0) | [\$task, \$span, .kind, .comm, .waker_chain, .$1]" | sort; }
	for subject in --waits --sleeps --runs --spans --range=all; do
		ks-why --summary $subject --format jsonl --baseline "$TRACES/inv-c.dat" - <"$TRACES/chain-c.dat" >changes 2>notes
		[ -s changes ]
		ks-why --summary $subject --format jsonl --by comm "$TRACES/inv-c.dat" | list_causes duration | diff - <(list_causes baseline <changes)
		ks-why --summary $subject --format jsonl --by comm "$TRACES/chain-c.dat" | list_causes duration | diff - <(list_causes duration <changes)
	done
}

@test "a comparison notes what distorts it" {
	ks-sched --start wakeup "$TRACES/before-b.dat" -o before.rec
	ks-why --summary --baseline before.rec "$TRACES/after-b.dat" >report
	grep '^Counts and sums cover .* before, but .* after.$' report
	grep '^Only one trace has waits from sched_waking' report
	ks-why --summary --baseline "$TRACES/lost-events.dat" "$TRACES/after-b.dat" 2>notes | grep '^In the baseline: Left out: '
}

@test "options and inputs that cannot be compared are refused" {
	local trace=$TRACES/inv-c.dat
	assert_error 'by needs --summary' ks-why --by comm "$trace"
	assert_error 'baseline needs --summary' ks-why --baseline "$trace" "$trace"
	assert_error 'excludes --by pid' ks-why --summary --by pid --baseline "$trace" "$trace"
	assert_error 'one baseline only' ks-why --summary --baseline "$trace" --baseline "$trace" "$trace"
	ks-span "$trace" -o spans.rec 2>notes
	assert_error 'the baseline has spans to explain, but the input has waits' ks-why --summary --baseline spans.rec "$trace"
	kvm_pair kvm >both.rec
	assert_error 'machines is 2 in the baseline, but 1 in the input' ks-why --summary --baseline both.rec "$trace"
}
