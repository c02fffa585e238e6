#!/usr/bin/env bats
# examples/batch: the Makefile, and the same job over ssh.
load setup

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	set -o pipefail
	unset MAKEFLAGS MAKELEVEL
	cp "$ROOT/examples/batch/Makefile" .
	mkdir traces
	cp "$TRACES"/{why-blocked,sched-basic,arch-s390x}.dat traces
	echo 1s >traces/why-blocked.offset
}

teardown() {
	[ ! -s sshd.pid ] || kill "$(cat sshd.pid)"
}

# remade [MAKE ARGUMENT]...: the results that this run of make writes.
remade() {
	find out traces -type f -exec touch -d 2020-01-01 {} +
	[ -z "${TOUCH:-}" ] || touch "$TOUCH"
	make -s "$@" >&2
	find out -maxdepth 1 -type f -newermt 2020-01-02 -printf '%f\n' | LC_ALL=C sort | xargs
}

# wrap PROGRAM CODE: puts a script before the program on the PATH. "$real" is the program.
wrap() {
	mkdir -p wrappers
	printf '#!/usr/bin/env bash\nreal=%q\n%s\n' "$BUILD/bin/$1" "$2" >"wrappers/$1"
	chmod +x "wrappers/$1"
}

# An sshd for this user on loopback, with its own keys and home. Its login goes to ./hosts.
start_sshd() {
	local port program
	for program in /usr/sbin/sshd parallel rsync; do
		command -v $program >/dev/null || skip "$program is not installed; make ci-deps does that"
	done
	port=$("$PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	ssh-keygen -q -t ed25519 -N '' -f host-key
	ssh-keygen -q -t ed25519 -N '' -f user-key
	mkdir home remote-home
	cat >sshd.conf <<-EOF
		ListenAddress 127.0.0.1:$port
		HostKey $PWD/host-key
		AuthorizedKeysFile $PWD/user-key.pub
		PidFile $PWD/sshd.pid
		AuthenticationMethods publickey
		StrictModes no
		SetEnv HOME=$PWD/remote-home PATH=$BUILD/bin:/usr/bin:/bin
		ForceCommand cd && eval "\$SSH_ORIGINAL_COMMAND"
	EOF
	echo "[127.0.0.1]:$port $(cat host-key.pub)" >known-hosts
	cat >ssh.conf <<-EOF
		Port $port
		IdentityFile $PWD/user-key
		IdentitiesOnly yes
		IdentityAgent none
		UserKnownHostsFile $PWD/known-hosts
		BatchMode yes
		KexAlgorithms curve25519-sha256
	EOF
	# As root, sshd insists on the folder that its service would have made.
	[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
	/usr/sbin/sshd -f "$PWD/sshd.conf" -E "$PWD/sshd.log" 3>&-
	timeout 30 sh -c 'until [ -s sshd.pid ]; do sleep 0.05; done'
	echo "2/ssh -F $PWD/ssh.conf 127.0.0.1" >hosts
	export HOME=$PWD/home
}

@test "make -j gives each trace a record, a report and a plot, and all of them one table" {
	make -s -j8
	local name
	for name in why-blocked sched-basic arch-s390x; do
		zstd -tq out/$name.rec.zst
		grep -q '<svg' out/$name.svg
		grep -q $name.dat out/table.txt
	done
	grep -q hog out/why-blocked.report.txt
	# The known waits of the three: 848, 545 and 356. The worst ended at 15.479660330, and 1 s is added.
	assert_equal "$(ks-stat --by event --format jsonl out/*.waits.zst |
		jq -s 'map(select(.event | test("wakeup_latency")).count) | add')" 1749
	grep -q 'victim.*39\.474 ms.*16\.479660330' out/table.txt
	make -s OUT=serial
	# A report's ks-plot commands name the record in its own directory.
	sed -i '/See it: /s| serial/| out/|' serial/*.report.txt
	diff -r out serial
}

@test "make redoes only what changed" {
	local one='sched-basic.rec.zst sched-basic.report.txt sched-basic.svg sched-basic.waits.zst'
	make -s
	make -q
	assert_equal "$(remade)" ""
	assert_equal "$(TOUCH=traces/sched-basic.dat remade)" "budget.ok $one table.txt"
	printf ' -5us\r\n' >traces/sched-basic.offset
	assert_equal "$(remade)" "budget.ok $one table.txt"
	rm traces/sched-basic.offset
	assert_equal "$(remade)" "budget.ok $one table.txt"
	assert_equal "$(remade BUDGET='max > 1s')" budget.ok
	rm traces/sched-basic.dat
	assert_equal "$(remade)" "budget.ok table.txt"
	run -1 grep sched-basic out/table.txt
}

@test "a missed budget fails every run, and leaves the results that explain it" {
	make -s
	rm out/why-blocked.svg
	run -2 make -s -j8 BUDGET='max > 35ms'
	[[ $output == *victim* ]]
	[ -s out/why-blocked.svg ]
	[ ! -e out/budget.ok ]
	run -2 make -s BUDGET='max > 35ms'
}

@test "lost events fail the budget unless they are allowed" {
	rm traces/*
	cp "$TRACES/lost-events.dat" traces
	make -s BUDGET_FLAGS=--allow-loss
	run -2 make -s
	[[ $output == *discarded* ]]
}

@test "a damaged trace fails the job and leaves nothing of itself" {
	cp "$TRACES/damaged-chunk.dat" traces
	run -2 make -s -k -j8
	[[ $output == *"ks-read: damaged-chunk.dat: "* ]]
	assert_equal "$(find out -maxdepth 1 -name 'damaged*' -o -name '.?*' -o -name table.txt)" ""
	[ -s out/sched-basic.svg ]
}

@test "Ctrl-C leaves no half-written target, and the next run finishes the job" {
	# shellcheck disable=SC2016 # the wrapper expands them
	wrap ks-read '"$real" "$@" | head -c -100; kill -INT 0'
	PATH=$PWD/wrappers:$PATH run setsid -w env --default-signal=INT make -s -j8
	[ "$status" != 0 ]
	assert_equal "$(ls -A out)" settings
	make -s
	make -s OUT=whole
	sed -i '/See it: /s| whole/| out/|' whole/*.report.txt
	diff -r out whole
}

@test "no traces, and names that make cannot handle, are reported" {
	run -2 make TRACES=nowhere
	[[ $output == *"no .dat files in nowhere"* ]]
	cp traces/sched-basic.dat 'traces/a b.dat'
	run -2 make
	[[ $output == *spaces* ]]
}

# Each of these creates the file "injected" if a shell evaluates it.
# shellcheck disable=SC2016 # they must not expand here
SHELL_SYNTAX_NAMES=("it's" "a'&>injected&'" "b'"'`>injected`'"'" 'c"`>injected`"' 'copy(1)' '-o')

# add_traces NAME...: replaces the traces with one small recording under each name.
add_traces() {
	local name
	rm -f traces/*
	for name; do
		cp "$TRACES/sched-switch-waking.dat" "traces/$name.dat"
	done
}

@test "shell syntax in a file name is text to the Makefile" {
	local name
	add_traces "${SHELL_SYNTAX_NAMES[@]}"
	make -s -j2 BUDGET='max > 1h' BUDGET_FLAGS=--allow-loss
	make -q BUDGET='max > 1h' BUDGET_FLAGS=--allow-loss
	for name in "${SHELL_SYNTAX_NAMES[@]}"; do
		grep -q '<svg' "out/$name.svg"
		ks-info "out/$name.rec.zst" | grep -F -- "$name.dat"
	done
	assert_equal "$(find . -name injected)" ""
}

@test "make syntax in a file name and shell syntax in an offset file are errors, and run nothing" {
	local name
	# shellcheck disable=SC2016 # they must not expand here
	for name in 'a;>injected;' 'a$(file$(X)>injected)' 'a:b' '100%' 'a|b'; do
		add_traces "$name"
		run -2 make -s
		[[ $output == *"rename traces/$name.dat"* ]]
	done
	add_traces plain
	echo "1'\$(>injected)'" >traces/plain.offset
	run -2 make -s
	[[ $output == *"ks-calib: --offset: "* ]]
	assert_equal "$(find . -name injected)" ""
}

@test "shell syntax in a file name is text to the other examples and to the completion" {
	# shellcheck disable=SC2016 # it must not expand here
	local name=\''"$(>injected)`>injected`;'
	mkdir "$name"
	cp "$TRACES"/{kvm-host,kvm-guest,inv-c,pair-local,pair-mono}.dat "$name"
	"$ROOT/examples/demo" "$name" "$name/demo"
	"$ROOT/examples/clocks/host-and-guest" "$name"/kvm-{host,guest}.dat "$name/kvm.rec"
	"$ROOT/examples/clocks/two-clocks" "$name"/pair-{local,mono}.dat "$name/pair.rec"
	# shellcheck source=/dev/null
	. "$ROOT/packaging/completion.bash"
	_ksstream ks-dump "$name" ks-dump
	_ksstream ks-dump "--$name" ks-dump
	_ksstream ks-dump x "--$name"
	_ksstream "$name" - "$name"
	assert_equal "$(find . -name injected)" ""
}

@test "over ssh, shell syntax in a file name is text on both machines" {
	local name
	start_sshd
	# shellcheck disable=SC2016 # it must not expand here
	add_traces "${SHELL_SYNTAX_NAMES[@]}" 'd $(>injected);{2}'
	"$ROOT/examples/batch/over-ssh" traces hosts --by stream --top 100 >table.txt
	for name in traces/*; do
		grep -F -- "${name#traces/}" table.txt
	done
	add_traces $'a\nb'
	assert_error 'tab or newline' "$ROOT/examples/batch/over-ssh" traces hosts
	assert_equal "$(find . -name injected)" ""
}

@test "over ssh, the table equals the single machine's, and the hosts keep nothing" {
	start_sshd
	make -s out/table.txt
	"$ROOT/examples/batch/over-ssh" traces hosts >table.txt
	diff out/table.txt table.txt
	grep -q 'Accepted publickey' sshd.log
	assert_equal "$(find remote-home -type f)" ""
	assert_equal "$(find traces -name '*.dat' | wc -l)" 3
}

@test "over ssh, a missed budget is status 1, and a damaged trace status 2 with no table" {
	start_sshd
	rm traces/{sched-basic,arch-s390x}.dat
	run -1 "$ROOT/examples/batch/over-ssh" traces hosts --fail-if 'max > 35ms'
	rm traces/*
	cp "$TRACES/damaged-chunk.dat" 'traces/bad one.dat'
	assert_error 'ks-read: bad one.dat: ' "$ROOT/examples/batch/over-ssh" traces hosts
	assert_equal "$(cat refused.out)" ""
}

# The reader of the pipe starts late, which makes the job a long one.
@test "a long read shows progress on a terminal, and nothing elsewhere" {
	local job="ks-read '$TRACES/lost-events.dat'" late='{ sleep 2; cat >/dev/null; }'
	bash -c "$job 2>errors | $late" &
	SHELL=$BASH script -qec "$job | $late" /dev/null >screen
	wait $!
	grep -qE 'lost-events.dat.*[0-9]+%' screen
	assert_equal "$(cat errors)" ""
	SHELL=$BASH script -qec "ks-read '$TRACES/empty.dat' -o /dev/null" /dev/null >screen
	assert_equal "$(cat screen)" ""
}
