BUILD_DEPS += libprotobuf-c-dev protobuf-c-compiler
TEST_DEPS += python3-protobuf protobuf-compiler
MORE_INCLUDES += -isystem $(BUILD)/generated

PERFETTO := $(BUILD)/generated/perfetto.pb-c

$(PERFETTO).c $(PERFETTO).h &: libksstream/perfetto/perfetto.proto | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@echo "  GEN $(PERFETTO).c"
	@protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(call objects,$(wildcard libksstream/perfetto/*.c)): $(PERFETTO).h
$(LIB) $(SHARED_LIB): $(call objects,$(PERFETTO).c)
# protoc-c 1.4 initialises its unions without inner braces.
$(call objects,$(PERFETTO).c): WARNINGS += -Wno-missing-braces
