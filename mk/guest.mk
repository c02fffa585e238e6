# make test-guest GUEST_RUNNER=... INJECTOR=... tests ks-live on real kernels; see tests/guest/run.
.PHONY: test-guest
test-guest: $(PROGRAMS)
	@KS_BUILD=$(abspath $(BUILD)) CC='$(CC)' tests/guest/run '$(GUEST_RUNNER)' '$(INJECTOR)' $(GUEST_KERNELS)
