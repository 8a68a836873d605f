# The examples use the public header alone. Here they link the archive, to run from the build folder.
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(ARCHIVE)
	$(link)

.PHONY: examples
examples: $(EXAMPLES)
test-programs: examples
