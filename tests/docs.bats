#!/usr/bin/env bats
# Runs the commands that the manuals show after "$ ", in order, in a fresh directory for each page.
load setup

# The examples of a man page as a reader sees them, with roff's escapes resolved.
extract_man_examples() {
	{
		echo '.TH example 1'
		sed -n '/^\.EX/,/^\.EE/p' "$1"
	} | groff -man -Tutf8 -rLL=500n -P-cbou
}

extract_markdown_examples() {
	awk '/^ *```/ { fenced = !fenced; next } fenced || /^(    |\t)/' "$1"
}

# Turns examples into a script that stops at the first command that fails.
convert_to_script() {
	awk '
		!continued && sub(/^[ \t]*\$ /, "") { continued = 1; command = "" }
		!continued { next }
		{ command = command $0 "\n" }
		/[\\|][ \t]*$/ { next }
		{ continued = 0 }
		command !~ /^make / { printf "{\n%s} || exit\n", command }'
}

copy_fixtures() {
	local pair
	for pair in trace:why-blocked a:boot-a b:boot-b host:kvm-host guest:kvm-guest \
		local:pair-local mono:pair-mono tsc:pair-x86-tsc loop:inv-b inversion:inv-c \
		before:before-c after:after-c stacks:bio-a; do
		cp "$TRACES/${pair#*:}.dat" "${pair%:*}.dat"
	done
	ks-read b.dat -o b.rec
	# The recipes name the recordings as they are.
	ln -s "$TRACES"/{{after,before}-?.dat,{iso,bio}-a.dat,cpu-idle.dat,pf-deflate.pftrace} .
	# The README's commands run in a checkout.
	cp -r "$ROOT/examples" .
	ln -s "$ROOT/tests" tests
	ln -s "$BUILD" build
}

# run_pages EXTRACTOR PAGE...
run_pages() {
	local page name failed=
	mkdir start
	(cd start && copy_fixtures)
	for page in "${@:2}"; do
		name=$(basename "$page")
		"$1" "$page" | convert_to_script >script
		rm -rf work
		cp -r start work
		if grep -E '\b(sudo|apt|apt-get|trace-cmd +(record|start|extract|reset))\b' script; then
			echo "$name: a command that changes the system must be shown without '\$ '"
			failed+=" $name"
		elif ! (cd work && bash -x ../script >/dev/null 2>../log); then
			tail -n 8 log
			failed+=" $name"
		elif [[ $page == *.1 ]] && ! grep -q "^+* ${name%.1}" log; then
			echo "$name: no example runs the program"
			failed+=" $name"
		fi
	done
	assert_equal "failed:$failed" failed:
}

@test "an example that fails is noticed, also on a continued line" {
	printf '%s\n' '```' '$ make nothing' '$ echo one |' "  cat \\" '  -' one '```' >good.md
	printf '%s\n' '    $ true |' '      false' '    $ true' >bad.md
	assert_equal "$(extract_markdown_examples good.md | convert_to_script | bash)" one
	run -1 run_pages extract_markdown_examples good.md bad.md
	assert_equal "${lines[-1]}" "     got: failed: bad.md"
}

@test "the examples in the man pages run" {
	run_pages extract_man_examples "$ROOT"/docs/man/*.[157]
}

@test "each program's man page opens with a command and output that it really prints" {
	local page failed=
	copy_fixtures
	for page in "$ROOT"/docs/man/*.1; do
		sed '/^\.EE/q; /^\.SH OPTIONS/q' "$page" >opening.1
		extract_man_examples opening.1 >example
		convert_to_script <example | bash 2>&1 | sed -E 's/^ +| +$//g' >actual
		# The lines that are no command; "..." stands for omitted ones.
		awk '/^ *\$ / || continued { continued = /[\\|] *$/; next } NF && !/^ *example\(1\)/ && $0 !~ /^ *\.\.\.$/' example |
			sed -E 's/^ +| +$//g' >shown
		if [ ! -s shown ] || grep -Fvx -f actual shown; then
			failed+=" ${page##*/}"
		fi
	done
	assert_equal "failed:$failed" failed:
}

@test "the examples in the README and the guides run" {
	shopt -s nullglob
	run_pages extract_markdown_examples "$ROOT"/*.md "$ROOT"/docs/*.md
}

@test "the man pages render without warnings, within 80 columns, with a summary for whatis" {
	local page
	for page in "$ROOT"/docs/man/*.[157]; do
		groff -k -t -man -Tutf8 -ww -z "$page"
		groff -k -t -man -Tascii -rLL=78n -P-cbou "$page" | awk -v page="$page" 'length > 80 { print page ":" $0 }'
		[ "$(sed -n '/^\.SH NAME/ { n; s/\\-/-/g; s/ - .*//p }' "$page")" = "$(basename "${page%.*}")" ] ||
			echo "$page: NAME is not 'name \\- summary'"
	done >errors 2>&1
	assert_equal "$(cat errors)" ""
}
