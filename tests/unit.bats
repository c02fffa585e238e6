#!/usr/bin/env bats
# The C unit and property tests in tests/unit.
load setup

@test "every C test program passes" {
	local source failed=0
	for source in "$ROOT"/tests/unit/*.c; do
		TRACES=$TRACES "$BUILD/unit/$(basename "$source" .c)" || failed=1
	done
	assert_equal "$failed" 0
}
