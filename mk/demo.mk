.PHONY: demo
demo: $(PROGRAMS)
	@PATH=$(abspath $(BUILD))/bin:$$PATH examples/demo tests/traces $(BUILD)/demo
