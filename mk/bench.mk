# make bench TRACES="a.dat b.dat ..." benchmarks those traces; by default it generates two.
.PHONY: bench
bench: $(PROGRAMS) $(BUILD)/support/kshark-job $(BUILD)/support/tracecmd-loop
	@KS_BUILD=$(abspath $(BUILD)) tests/bench/run $(TRACES)
