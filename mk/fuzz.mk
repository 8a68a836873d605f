# `make fuzz` runs each libFuzzer target of tests/fuzz under ASan and UBSan; `make fuzz-NAME` one.
# FUZZ_FLAGS=-runs=N makes a run repeatable. Failing inputs are left in $(BUILD)/fuzz/.
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
SECONDS_EACH ?= 300
FUZZ_BUILD := $(BUILD)/fuzz
SANITIZE := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(ARCHIVE)
	$(link) -fsanitize=fuzzer

.PHONY: fuzz fuzzers
fuzz: $(addprefix fuzz-,$(FUZZERS))
fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(SANITIZE)' \
		$(addprefix $(FUZZ_BUILD)/tests/fuzz/fuzz_,$(FUZZERS))
fuzz-%: fuzzers
	mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/tests/fuzz/fuzz_$* -seed=1 -max_total_time=$(SECONDS_EACH) -timeout=25 \
		-rss_limit_mb=2048 -artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_FLAGS) \
		$(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) > $(FUZZ_BUILD)/$*.log 2>&1 || \
		{ tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	echo "  fuzz $*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"
