# For the tests of waits: streams made from tables, as tests/support/scenario.py reads them.

scenario() {
	"$PYTHON" "$ROOT/tests/support/scenario.py" | ks-pack
}

simulate() {
	"$PYTHON" "$ROOT/tests/support/simulated_sched.py" "$@"
}

kvm_pair() {
	ks-merge <(ks-read "$TRACES/$1-host.dat") <(ks-read "$TRACES/$1-guest.dat")
}
