# tests/unit/test_*.c are cmocka programs, tests/tools/*.c and bench/*.c plain ones. All link the
# whole library. pytest runs everything.
UNIT_SUPPORT := $(call objects,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(ARCHIVE)
	$(link) -lcmocka
$(BUILD)/tests/tools/%: $(BUILD)/obj/tests/tools/%.o $(ARCHIVE)
	$(link)
$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(ARCHIVE)
	$(link) $(BENCH_LIBS)

.PHONY: test-programs
test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)
