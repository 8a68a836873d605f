# `make docs` rewrites the ISA reference in docs/isa/ from the dictionaries.
.PHONY: docs
docs: $(BUILD)/rkre
	for soc in $(patsubst dict/%/registers.json,%,$(wildcard dict/*/registers.json)); do \
		$(BUILD)/rkre doc --soc $$soc --format markdown -o docs/isa/ || exit; \
	done
