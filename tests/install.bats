#!/usr/bin/env bats
# make install, uninstall and deb, into the test's own directory.
load setup

setup_file() {
	export PREFIX=$BATS_FILE_TMPDIR/prefix
	run_project_make install
}

setup() {
	# A client would need the sanitizers' runtime, and nothing here runs new code.
	require_plain_build
	cd "$BATS_TEST_TMPDIR" || return
	set -o pipefail
}

# As typed by a user, whatever the make that runs the tests was given.
run_make() { env -u MAKEFLAGS -u MAKELEVEL -u DESTDIR make -s "$@"; }
run_project_make() { run_make -C "$ROOT" BUILD="${BUILD#"$ROOT"/}" "$@"; }

list_programs() { basename -s .c "$ROOT"/tools/ks-*; }

# With only the programs in the given directory. boot-a.dat has 1,315 events and boot-b.dat 1,213.
assert_main_job() {
	local PATH=$1
	ks-read "$TRACES/boot-b.dat" -o b.rec
	ks-read "$TRACES/boot-a.dat" | ks-calib --offset 300 | ks-merge - b.rec |
		ks-histo --bins 1024 --format jsonl >bins
	assert_equal "$(/usr/bin/jq -s 'map(.count) | add' bins)" 2528
}

# build_example PREFIX NAME
build_example() {
	local flags
	read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find "$1" -name libksstream.pc)") \
		pkg-config --cflags --libs libksstream)
	cc "$1/share/doc/ksstream/examples/library/$2.c" "${flags[@]}" -o "$2"
}

# assert_client_counts PREFIX
assert_client_counts() {
	build_example "$1" count-events
	"$1/bin/ks-read" "$TRACES/sched-basic.dat" | ./count-events >counts
	assert_equal "$(awk '$2 == "sched_switch" { print $1 }' counts)" \
		"$(trace-cmd report -N "$TRACES/sched-basic.dat" | grep -c ' sched_switch: ')"
}

# list_completions WORD...: what Bash offers for the last word.
list_completions() {
	KS_LIVE_PROGRAM=$PREFIX/bin/ks-live PATH=$ROOT/tests/support/bin:$PREFIX/bin:$PATH bash -c '
		. "$PREFIX/share/bash-completion/completions/$1"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		read -r _ _ _ _ function _ < <(complete -p "$1")
		"$function" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
		echo "${COMPREPLY[*]}"' bash "$@"
}

@test "the installed programs run the main job" {
	assert_main_job "$PREFIX/bin"
}

@test "every program is installed with its man page and its completion" {
	local program
	for program in $(list_programs); do
		[ -f "$PREFIX/share/man/man1/$program.1" ]
		assert_equal "$(list_completions "$program" --vers)" --version
	done
	[ -f "$PREFIX/share/man/man5/ksstream.5" ]
	[ -f "$PREFIX/share/man/man7/ksstream.7" ]
}

@test "completion offers options and their values, and leaves file names to the shell" {
	assert_equal "$(list_completions ks-merge --)" "--output --zstd --rows --help --version"
	assert_equal "$(list_completions ks-dump --format t)" text
	assert_equal "$(list_completions ks-stat --format t)" table
	assert_equal "$(list_completions ks-stat --format = j)" jsonl
	assert_equal "$(list_completions ks-sched --start =)" "waking wakeup"
	assert_equal "$(list_completions ks-histo --bins -)" ""
	assert_equal "$(list_completions ks-merge -z a)" ""
}

@test "the programs accept every value that completion offers" {
	local pair values value input
	ks-read "$TRACES/sched-basic.dat" -o in.rec
	for pair in ks-dump:format ks-info:format ks-histo:by ks-stat:by ks-read:reader ks-sched:start; do
		values=$(list_completions "${pair%:*}" "--${pair#*:}" "")
		[ -n "$values" ]
		input=$([ "${pair%:*}" = ks-read ] && echo "$TRACES/sched-basic.dat" || echo in.rec)
		for value in $values; do
			"${pair%:*}" "--${pair#*:}" "$value" -o /dev/null "$input"
		done
	done
}

@test "the library example builds against the installation" {
	assert_client_counts "$PREFIX"
}

@test "a client gets the waits of a recording, and calibrates it" {
	build_example "$PREFIX" longest-wait
	build_example "$PREFIX" shift-clock
	# In trace-cmd report -t, pid 194 is woken at 15.440186409 and runs at 15.479660330.
	./longest-wait <"$TRACES/why-blocked.dat" >longest
	grep -q "^pid 194 waited $((15479660330 - 15440186409)) ns, woken by pid" longest
	./shift-clock <"$TRACES/sched-basic.dat" >shifted.rec
	assert_equal "$(ks-dump --format jsonl shifted.rec | jq -s '.[0].ts - 300')" \
		"$(trace-cmd report -t "$TRACES/sched-basic.dat" | sed -nE '2s/.* ([0-9]+)\.([0-9]{9}): .*/\1\2/p')"
}

@test "the shared library exports the functions of a dozen headers, and nothing else" {
	local symbol headers=("$PREFIX"/include/ksstream/*.h)
	[ "${#headers[@]}" -le 12 ]
	nm -D --defined-only --format=just-symbols "$PREFIX/lib/libksstream.so" >symbols
	grep -qx ks_reader_new symbols
	while read -r symbol; do
		[[ $symbol == ks_* ]] && grep -qw "${symbol%.resolver}" "${headers[@]}" || echo "$symbol"
	done <symbols >unexpected
	assert_equal "$(cat unexpected)" ""
	# Each declared function is exported.
	grep -hvE '^(static|typedef|#|\s|/)' "${headers[@]}" | grep -oE '\bks_\w+\(' | tr -d '(' >declared
	assert_equal "$(grep -vxF -f symbols declared)" ""
}

@test "each installed header compiles alone, and pkg-config names all that the library needs" {
	local header flags
	read -ra flags < <(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --static --cflags --libs libksstream)
	for header in "$PREFIX"/include/ksstream/*.h; do
		echo "#include <ksstream/${header##*/}>" >"${header##*/}.c"
	done
	echo 'int main(void) { return 0; }' >main.c
	cc -Wall -Wextra -Werror ./*.c -Wl,--whole-archive "$PREFIX/lib/libksstream.a" \
		-Wl,--no-whole-archive "${flags[@]}"
	nm -g --defined-only "$PREFIX/lib/libksstream.a" >symbols
	grep -q ' T ks_reader_new$' symbols
	assert_equal "$(awk 'NF == 3 && $3 !~ /^ks_/' symbols)" ""
}

@test "a compiler older than GCC 16 is refused before anything is compiled" {
	printf '#!/bin/sh\nexec cc -U__GNUC__ -D__GNUC__=12 -U__clang_major__ "$@"\n' >old-cc
	chmod +x old-cc
	assert_error 'needs GCC 16 or later, but CC=.*old-cc' run_make -C "$ROOT" BUILD="$PWD/build" CC="$PWD/old-cc"
	[ ! -e build/obj ]
}

@test "DESTDIR stages the files, and uninstall removes them and no others" {
	local stage="$PWD/a stage"
	run_project_make install DESTDIR="$stage" PREFIX=/opt/ks
	assert_equal "$(cd "$stage/opt/ks" && find . | sort)" "$(cd "$PREFIX" && find . | sort)"
	assert_equal "$(grep ^libdir "$stage/opt/ks/lib/pkgconfig/libksstream.pc")" libdir=/opt/ks/lib
	touch "$stage/opt/ks/bin/ks-mine"
	run_project_make uninstall DESTDIR="$stage" PREFIX=/opt/ks
	assert_equal "$(find "$stage" ! -type d -o -name ksstream)" "$stage/opt/ks/bin/ks-mine"
}

@test "the Debian package runs the main job and builds the library example" {
	DEBFULLNAME=Tester DEBEMAIL=tester@example.org run_project_make deb DEB_DIR="$PWD"
	assert_equal "$(dpkg-deb -f ksstream_*.deb Maintainer)" "Tester <tester@example.org>"
	[[ $(dpkg-deb -f ksstream_*.deb Depends) == *libtraceevent1* ]]
	assert_equal "$(dpkg-deb -c ksstream_*.deb | awk '$2 != "root/root" || $1 ~ /^[-d].{4}(w|...w)/')" ""
	dpkg-deb -x ksstream_*.deb root
	assert_main_job "$PWD/root/usr/bin"
	sed -i "s|=/usr/|=$PWD/root/usr/|" root/usr/lib/*/pkgconfig/libksstream.pc
	assert_client_counts "$PWD/root/usr"
}

# A build from nothing is costly, so this one also tries clang, where that is installed.
@test "a clone builds where msgpack-c has its other pkg-config name, and its installation outlives it" {
	local directory directories name=msgpack other=msgpack-c
	git -C "$ROOT" rev-parse --git-dir || skip "not a git checkout"
	pkg-config --exists msgpack-c && name=msgpack-c other=msgpack
	mkdir pc
	IFS=: read -ra directories < <(pkg-config --variable pc_path pkg-config)
	for directory in "${directories[@]}"; do
		[ ! -d "$directory" ] || find "$directory" -name '*.pc' -exec cp -n -t pc {} +
	done
	mv "pc/$name.pc" "pc/$other.pc"
	export PKG_CONFIG_LIBDIR=$PWD/pc

	git clone -q --depth 1 "file://$ROOT" clone
	run_make -C clone install PREFIX="$PWD/prefix" CFLAGS=-O0 CC="$(command -v clang-22 || echo cc)"
	rm -rf clone
	grep -qE "^Requires.private:.* $other( |\$)" prefix/lib/pkgconfig/libksstream.pc
	assert_main_job "$PWD/prefix/bin"
	assert_client_counts "$PWD/prefix"
}
