$(BUILD)/fuzzers/print: $(call objects,$(filter-out %/main.c,$(wildcard tools/ks-dump/*.c)))
