#!/usr/bin/env bats
# What ksstream(7) promises of every program in tools/.
# shellcheck disable=SC2317 # for_each_program calls the checks
load setup

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	cp "$TRACES/pair-local.dat" full.dat
	cp "$TRACES/empty.dat" empty.dat
	ks-read full.dat | ks-sched -o full.rec
	ks-read empty.dat -o empty.rec
	ks-dump --format jsonl full.rec >full.jsonl
	echo '[]' >empty.jsonl
}

# Sets COMMAND, to which the input's name can be added, and FULL and EMPTY, two such inputs.
set_program_variables() {
	local kind=rec
	COMMAND=("$1")
	case $1 in
	ks-read) kind=dat ;;
	ks-pack) kind=jsonl ;;
	ks-calib) COMMAND+=(--offset 300) ;;
	ks-filter) COMMAND+=(--event '*') ;;
	# Each run gets an empty directory, since the names of its files depend on those that exist.
	ks-snapshot) COMMAND=(bash -c "exec ks-snapshot --output-directory '$BATS_TEST_TMPDIR'/snapshots-\$\$ \"\$@\"" -) ;;
	ks-sync) COMMAND+=("$BATS_FILE_TMPDIR/full.rec") ;;
	esac
	FULL=$BATS_FILE_TMPDIR/full.$kind
	EMPTY=$BATS_FILE_TMPDIR/empty.$kind
}

# for_each_program CHECK [with-ks-live]: runs it for each program, in an empty directory, and names all that fail.
for_each_program() {
	local path program failed=
	for path in "$ROOT"/tools/ks-*; do
		program=$(basename "$path" .c)
		# ks-live has no input, so it gets only the checks that ask for it; live.bats has the rest.
		[[ $program != ks-live || -n ${2:-} ]] || continue
		set_program_variables "$program"
		mkdir "$program"
		# In the background, since a command whose status is tested ignores errexit.
		(cd "$program" && "$1" "$program") &
		wait $! || failed+=" $program"
	done
	assert_equal "failed:$failed" failed:
}

reads_streams() { [[ $FULL == *.rec ]]; }
writes_stream() { [[ $("$1" --help) == *--zstd* ]]; }
list_options() { "$1" --help | sed -nE 's/^  (-.,|   ) (--[a-z0-9-]+).*/\2/p'; }

# Runs a command on a terminal, whose output goes to ./screen.
run_on_terminal() {
	SHELL=$BASH timeout 60 script -qec "$1" /dev/null >screen
}

@test "help goes to standard output and fits 80 columns" {
	check_program() {
		"$1" --help >help 2>err
		assert_equal "$(cat err)" ""
		assert_equal "$(head -1 help | cut -d' ' -f1,2)" "Usage: $1"
		assert_equal "$(awk 'length > 80' help)" ""
		"$1" -h | cmp - help
	}
	for_each_program check_program with-ks-live
}

@test "the man page has every option of the help, and the overview names the program" {
	check_program() {
		local option missing=
		sed -E 's/\\f[BIRP]|\\[%&]//g; s/\\-/-/g' "$ROOT/docs/man/$1.1" >page
		for option in $(list_options "$1" | grep -vxE -- '--(help|version)'); do
			# The options that programs share may go by their letters.
			case $option in
			--output) option='(--output|-o)' ;;
			--zstd) option='(--zstd|-z)' ;;
			esac
			grep -qE -- "$option([^a-z-]|\$)" page || missing+=" $option"
		done
		assert_equal "$1 lacks:$missing" "$1 lacks:"
		grep -qF ".BR ${1//-/\\-} (1)" "$ROOT/docs/man/ksstream.7"
	}
	for_each_program check_program with-ks-live
}

@test "the version is the Makefile's" {
	check_program() { assert_equal "$("$1" --version)" "$1 (ksstream) $(sed -n 's/^VERSION := //p' "$ROOT/Makefile")"; }
	for_each_program check_program with-ks-live
}

@test "an unknown option is named, with a pointer to the help" {
	check_program() {
		assert_error "^$1: unknown option '--nonsense'" "$1" --nonsense
		assert_equal "$(tail -1 refused.err)" "Try '$1 --help'."
		assert_equal "$(cat refused.out)" ""
	}
	for_each_program check_program with-ks-live
}

@test "a missing input is named" {
	check_program() { assert_error "^$1: absent: .*No such file" "${COMMAND[@]}" absent; }
	for_each_program check_program
}

@test "an empty trace is accepted" {
	check_program() {
		if [ "$1" = ks-sync ]; then
			# Two clocks cannot be compared without events.
			assert_error "^$1: " "${COMMAND[@]}" "$EMPTY"
			return
		fi
		"${COMMAND[@]}" "$EMPTY" >out
		if writes_stream "$1"; then
			ks-dump --format jsonl out | cmp - /dev/null
		fi
	}
	for_each_program check_program
}

@test "a file, a redirection and a pipe give the same result" {
	check_program() {
		"${COMMAND[@]}" "$FULL" >from-name
		"${COMMAND[@]}" - <"$FULL" >from-file
		"${COMMAND[@]}" - < <(cat "$FULL") >from-pipe
		[ -s from-pipe ]
		cmp from-file from-pipe
		if [ "$1" != ks-sync ]; then
			"${COMMAND[@]}" <"$FULL" >from-default
			cmp from-default from-pipe
		fi
		if writes_stream "$1"; then
			cmp <(ks-dump from-name) <(ks-dump from-pipe)
		else
			# A report may hold the input's name, or say how to supply an input without one.
			assert_equal "$(wc -l <from-name)" "$(sed '/the same stream on standard input/d' from-pipe | wc -l)"
		fi
	}
	for_each_program check_program
}

@test "a compressed stream and one of rows read like a plain one" {
	check_program() {
		reads_streams || return 0
		local form
		for form in "" --zstd --rows; do
			ks-merge ${form:+"$form"} "$FULL" | "${COMMAND[@]}" - >out
			if writes_stream "$1"; then ks-dump out; else cat out; fi >"result$form"
		done
		cmp result result--zstd
		cmp result result--rows
	}
	for_each_program check_program
}

@test "-o writes what standard output gets, and nothing else" {
	check_program() {
		assert_equal "$("${COMMAND[@]}" -o out "$FULL")" ""
		assert_equal "$(ls -A)" out
		# A stream has a checksum in a file, but not in a pipe.
		"${COMMAND[@]}" "$FULL" >expected
		cmp expected out
	}
	for_each_program check_program
}

@test "-o never overwrites a recording, whatever its name" {
	check_program() {
		local name
		install -m 644 "$TRACES/sched-basic.dat" trace
		printf 'PERFILE2\x68\0\0\0\0\0\0\0' >perf
		printf '2ELIFREP\0\0\0\0\0\0\0\x68' >perf-big-endian
		zstd -q trace
		ln -s trace link
		cksum trace* perf* >checksums
		for name in trace trace.zst link perf perf-big-endian /dev/fd/7; do
			assert_error "^$1: $name: will not overwrite a (trace.dat|perf.data) recording" \
				"${COMMAND[@]}" -o "$name" - < <(cat "$FULL") 7>>trace
		done
		cksum trace* perf* | cmp - checksums
		echo text >old.dat
		"${COMMAND[@]}" -o old.dat "$FULL"
		"${COMMAND[@]}" -o new.dat "$FULL"
		cmp old.dat new.dat
	}
	for_each_program check_program
}

@test "-o does not overwrite a recording that is created during the run" {
	run_with_late_recording() {
		# The write exceeds the pipe's capacity, so ks-merge has opened its output by its end.
		{ head -c -1 in.rec && cp "$TRACES/empty.dat" out && tail -c 1 in.rec; } | ks-merge -o out
	}
	ks-read "$TRACES/lost-events.dat" -o in.rec
	assert_error 'out: will not overwrite a trace.dat' run_with_late_recording
	cmp out "$TRACES/empty.dat"
}

@test "the file of -o is no more readable than the input file" {
	check_program() {
		local mode
		umask 022
		for mode in 600:600 640:640 604:604 444:644 666:644; do
			install -m "${mode%:*}" "$FULL" input
			"${COMMAND[@]}" -o "new-$mode" input
			"${COMMAND[@]}" -o "redirected-$mode" - <input
			install -m 644 /dev/null old
			"${COMMAND[@]}" -o old input
			assert_equal "$(stat -c %a "new-$mode" "redirected-$mode" old | uniq)" "${mode#*:}"
		done
		"${COMMAND[@]}" -o piped - < <(cat input)
		assert_equal "$(stat -c %a piped)" 644
		install -m 600 /dev/null old
		"${COMMAND[@]}" -o old input
		assert_equal "$(stat -c %a old)" 600
	}
	for_each_program check_program
}

@test "each of several inputs restricts the mode of the output" {
	umask 022
	install -m 644 "$BATS_FILE_TMPDIR/full.rec" public.rec
	install -m 600 public.rec private.rec
	install -m 600 <(printf 'ts,offset\n0,1\n') private.csv
	ks-merge public.rec private.rec public.rec -o merge
	ks-stat private.rec public.rec -o stat
	ks-sync public.rec private.rec -o sync
	ks-calib --table private.csv public.rec -o calib
	ks-dump --format jsonl public.rec | ks-pack --like private.rec -o pack
	assert_equal "$(stat -c %a merge stat sync calib pack | uniq)" 600
}

@test "the output's group gets no access to the data of another group" {
	local group
	umask 022
	install -m 640 "$BATS_FILE_TMPDIR/full.rec" in.rec
	group=$([ "$(id -u)" = 0 ] && echo 12345 || id -G | cut -s -d ' ' -f 2)
	[ -n "$group" ] || skip "the user has only one group"
	chgrp "$group" in.rec
	ks-dump in.rec -o out
	assert_equal "$(stat -c %a out)" 600
}

@test "closed standard descriptors do not change the file of -o" {
	check_program() {
		"${COMMAND[@]}" -o expected "$FULL"
		"${COMMAND[@]}" -o no-stderr "$FULL" 2>&-
		"${COMMAND[@]}" -o no-stdout "$FULL" >&-
		"${COMMAND[@]}" -o none "$FULL" <&- >&- 2>&-
		cmp expected no-stderr
		cmp expected no-stdout
		cmp expected none
	}
	for_each_program check_program
	# Without wake-up events, ks-sched prints a note.
	ks-read "$TRACES/sched-switch-only.dat" | ks-sched -o expected.rec 2>note
	[ -s note ]
	ks-read "$TRACES/sched-switch-only.dat" | ks-sched -o actual.rec 2>&-
	cmp expected.rec actual.rec
}

@test "a closed standard output or input fails the run that needs it" {
	check_program() {
		run_without_stdout() { "$@" >&-; }
		run_without_stdin() { "$@" <&-; }
		assert_error "^$1: standard output: .*closed" run_without_stdout "${COMMAND[@]}" - <"$FULL"
		assert_error "^$1: " run_without_stdout "${COMMAND[@]}" "$EMPTY"
		assert_error "^$1: /dev/stdout: " run_without_stdout "${COMMAND[@]}" -o /dev/stdout "$FULL"
		assert_error "^$1: standard input is closed" run_without_stdin "${COMMAND[@]}" -o out -
		[ ! -e out ]
	}
	for_each_program check_program
}

@test "zstd skippable frames are accepted before, between and after the data" {
	print_skippable_frame() { printf '\x5f\x2a\x4d\x18\x03\0\0\0abc'; }
	local input=$BATS_FILE_TMPDIR/full.rec
	ks-dump "$input" >expected
	pzstd -qc "$input" | ks-dump | cmp - expected
	{
		print_skippable_frame
		head -c 1000 "$input" | zstd
		print_skippable_frame
		tail -c +1001 "$input" | zstd
		print_skippable_frame
	} >frames.zst
	ks-dump frames.zst | cmp - expected
	assert_error 'zstd' ks-dump <(head -c 9 frames.zst)
}

@test "a closed pipe ends the program quietly" {
	check_program() {
		local status=0
		mkfifo pipe
		# shellcheck disable=SC2094 # the reading end is there only to be closed
		exec 8<>pipe 9>pipe 8<&-
		"${COMMAND[@]}" "$FULL" >/dev/null 2>usual
		(trap '' PIPE && exec "${COMMAND[@]}" "$FULL") >&9 2>err || status=$?
		assert_equal "$(kill -l "$status")" PIPE
		assert_equal "$(grep -vxFf usual err)" ""
	}
	for_each_program check_program
}

@test "a full disk fails the run" {
	check_program() {
		write_to_full_disk() { "$@" >/dev/full; }
		assert_error "^$1: standard output: .*No space left" write_to_full_disk "${COMMAND[@]}" "$FULL"
		assert_error "^$1: standard output: .*No space left" write_to_full_disk "$1" --help
	}
	for_each_program check_program
}

@test "a file that cannot be written whole leaves the old one" {
	check_program() {
		local message status=0
		echo old >out
		message=$(ulimit -f 0 && "${COMMAND[@]}" -o out "$FULL" 2>&1) || status=$?
		assert_equal "$status" 2
		[[ $message == *"$1: "*"File too large"* ]]
		assert_equal "$(ls -A) $(cat out)" "out old"
	}
	for_each_program check_program
}

@test "a terminal gets text or a refusal, never binary" {
	check_program() {
		local status=0
		run_on_terminal "$(printf '%q ' "${COMMAND[@]}" "$FULL")" || status=$?
		if writes_stream "$1" || [ "$1" = ks-export ]; then
			assert_equal "$status $(tr -d '\r' <screen)" \
				"2 $1: will not write binary data to a terminal; use a pipe or -o FILE"
		else
			assert_equal "$status" 0
			tr -d '\0' <screen | iconv -f UTF-8 -t UTF-8 >text
			cmp text screen
		fi
	}
	for_each_program check_program
}

@test "no program waits for input from a terminal" {
	check_program() {
		local status=0
		run_on_terminal "$(printf '%q ' "${COMMAND[@]}" -o out -)" || status=$?
		assert_equal "$status" 2
		grep -q "^$1: standard input is a terminal" screen
	}
	for_each_program check_program
}

@test "a truncated stream is an error, and yields no file" {
	check_program() {
		reads_streams || return 0
		local size bytes
		size=$(wc -c <"$FULL")
		for bytes in 0 10 $((size / 2)) $((size - 1)); do
			head -c "$bytes" "$FULL" >truncated.rec
			assert_error "^$1: truncated.rec: " "${COMMAND[@]}" -o out truncated.rec
			[ ! -e out ]
		done
	}
	for_each_program check_program
}

@test "a truncated stream yields no report, and no stream that reads as complete" {
	check_program() {
		reads_streams || return 0
		head -c -1 "$FULL" >truncated.rec
		assert_error "^$1: truncated.rec: " "${COMMAND[@]}" truncated.rec
		mv refused.out out
		if writes_stream "$1"; then
			assert_error '^ks-merge: out: ' ks-merge out
		elif [ "$1" != ks-dump ] && [ "$1" != ks-export ]; then
			assert_equal "$(cat out)" ""
		fi
	}
	for_each_program check_program
}

@test "a recording gives the same result as its stream" {
	# normalise_output PROGRAM: the list of stages and the input's name may differ.
	normalise_output() {
		if writes_stream "$1"; then
			ks-dump --format jsonl
		else
			sed -E '/ks-read/d; s/input\.(dat|rec)/input/g'
		fi
	}
	check_program() {
		local trace
		reads_streams || return 0
		for trace in pair-local lost-events multi-buffer; do
			[[ $1 != ks-sync || $trace == pair-local ]] || continue
			cp "$TRACES/$trace.dat" input.dat
			ks-read input.dat -o input.rec
			"${COMMAND[@]}" input.rec | normalise_output "$1" >expected
			[ -s expected ]
			"${COMMAND[@]}" input.dat | normalise_output "$1" | cmp - expected
		done
	}
	for_each_program check_program
}

has_option() { list_options "$1" | grep -x -- "$2" >/dev/null; }

# print_result OPTION...: the output of COMMAND on FULL. A stream is printed without its header.
print_result() {
	"${COMMAND[@]}" "$@" "$FULL" >result
	if writes_stream "${COMMAND[0]}"; then ks-dump --format jsonl result; else cat result; fi
}

@test "an option has one syntax in every program that has it" {
	local first
	first=$(head -1 "$BATS_FILE_TMPDIR/full.jsonl" | jq .ts)
	check_program() {
		local from=$((first + 5000000)) max_top=1000000 left right
		[ "$1" != ks-plot ] || max_top=256
		while IFS='|' read -r left right; do
			read -ra left <<<"$left"
			read -ra right <<<"$right"
			has_option "$1" "${left[0]}" || continue
			print_result "${left[@]}" >left
			print_result "${right[@]}" >right
			[ -s left ]
			cmp left right
		done <<-END
			--pid 0-150,151-9999|--pid 0-9999
			--cpu 0-1|--cpu 0 --cpu 1
			--stream 0-5|--stream 0
			--comm sh,kworker*|--comm sh --comm kworker*
			--event sched_switch,sched_wak*|--event sched_switch --event sched_wak*
			--from +5ms|--from $from
			--from ${from%?????????}.${from: -9}|--from $from
			--to +0.05|--to +50ms
			--from +5ms --duration 45ms|--from +5ms --to +50ms
			--top all|--top $max_top
		END
	}
	for_each_program check_program
}

@test "an invalid value has one message in every program that has the option" {
	check_program() {
		local option value pattern
		while read -r option value pattern; do
			has_option "$1" "$option" || continue
			assert_error "^$1: $option: $pattern" "${COMMAND[@]}" "$option" "$value" "$FULL"
		done <<-END
			--pid 1,x 'x' is not an integer
			--cpu 3-1 '1' is not an integer from 3
			--stream 7 there is no stream 7; the last is 0
			--from soon 'soon' is not a time
			--duration -1s '-1s' is negative
			--top some 'some' is not 'all' or an integer
			--format xml 'xml' is not one of
		END
	}
	for_each_program check_program
}

@test "the suffix of -o selects the format, unless --format is given" {
	check_program() {
		local format formats=(jsonl csv)
		has_option "$1" --format || return 0
		[ "$1" != ks-plot ] || formats=(svg text)
		[ "$1" != ks-export ] || formats=(dat perfetto)
		for format in "${formats[@]}"; do
			"${COMMAND[@]}" --format "$format" "$FULL" >"expected-$format"
			"${COMMAND[@]}" -o "out.${format/text/txt}" "$FULL"
			cmp "out.${format/text/txt}" "expected-$format"
		done
		rm "out.${formats[0]}"
		"${COMMAND[@]}" --format "${formats[1]}" -o "out.${formats[0]}" "$FULL"
		cmp "out.${formats[0]}" "expected-${formats[1]}"
	}
	for_each_program check_program
}

@test "selector options give the result of ks-filter before the program" {
	remove_stage_list() { sed '/^  stages  *ks-read/d'; }
	check_program() {
		local options
		# These explain, draw and store the selected tasks among all the others.
		has_option "$1" --where && [[ $1 != ks-why && $1 != ks-plot && $1 != ks-snapshot ]] || return 0
		for options in '--comm sh,kworker*' '--cpu 1' '--where duration>20us'; do
			read -ra options <<<"$options"
			ks-filter "${options[@]}" "$FULL" -o filtered.rec
			FULL=- print_result <filtered.rec | remove_stage_list >expected
			FULL=- print_result "${options[@]}" <"$FULL" | remove_stage_list | cmp - expected
		done
	}
	for_each_program check_program
}

@test "a program that needs waits derives those of ks-sched from a recording" {
	local command trace
	for trace in pair-local lost-events multi-buffer; do
		ks-read "$TRACES/$trace.dat" | ks-sched -o sched.rec
		for command in 'ks-why --top 20 --format jsonl' 'ks-why --summary --format jsonl' \
			'ks-stat --waits --format jsonl' 'ks-plot --format text'; do
			read -ra command <<<"$command"
			"${command[@]}" sched.rec >expected
			[ -s expected ]
			"${command[@]}" "$TRACES/$trace.dat" | cmp - expected
		done
	done
}

@test "a program killed while it reads leaves no output and no temporary file" {
	check_program() {
		local signal pid status
		mkdir out tmp
		mkfifo pipe
		for signal in TERM KILL; do
			TMPDIR=tmp "${COMMAND[@]}" -o out/result - <pipe &
			pid=$! status=0
			exec 9>pipe
			head -c -1 "$FULL" >&9
			kill -$signal $pid
			wait $pid || status=$?
			exec 9>&-
			assert_equal "$(kill -l "$status")" $signal
			assert_equal "$(find out tmp -mindepth 1)" ""
		done
	}
	for_each_program check_program
}

# exec_stage COMMAND...: becomes the command, and leaves its pid in ./pid.COMMAND.
exec_stage() {
	echo $BASHPID >"pid.$1"
	TMPDIR=tmp exec "$@"
}

# kill_after_bytes PROGRAM BYTES: copies its input, and kills PROGRAM after BYTES.
kill_after_bytes() {
	head -c "$2"
	until [ -s "pid.$1" ]; do sleep 0.01; done
	kill -KILL "$(cat "pid.$1")"
	cat
}

run_pipeline_with_kill() {
	set +o pipefail
	rm -f pid.*
	exec_stage ks-read "$TRACES/lost-events.dat" | kill_after_bytes "$@" | exec_stage ks-calib --offset 300 |
		exec_stage ks-merge - "$BATS_FILE_TMPDIR/empty.rec" | exec_stage ks-sched |
		exec_stage ks-filter --event 'ks/*' -z | exec_stage ks-stat -o out/table
}

@test "whichever stage is killed, and whenever, the last one fails and no file is left" {
	local victim bytes
	mkdir out tmp
	for victim in ks-read ks-calib ks-merge ks-sched ks-filter ks-stat; do
		for bytes in 0 1000 700000; do
			run run_pipeline_with_kill $victim $bytes
			assert_equal "$victim $status" "$victim $([ $victim = ks-stat ] && echo 137 || echo 2)"
			assert_equal "$(find out tmp -mindepth 1)" ""
		done
	done
}
