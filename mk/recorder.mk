# The recorder cannot load a dictionary, so the registers that hold an output's address are taken
# from them here, as {"soc", offset} entries.
$(BUILD)/generated/outputs.inc: $(wildcard dict/*/registers.json)
	awk -F'"' '$$2 == "soc" { soc = $$4 } $$2 == "offset" { offset = $$4 } \
		/"access": "write"/ { printf "{\"%s\", %s},\n", soc, offset }' $^ | { $(update); }
# Likewise the chips and their aliases, as {"part", "soc", hw_version, cores} entries.
$(BUILD)/generated/chips.inc: $(wildcard dict/*/soc.json)
	awk -F'[^a-z0-9_]+' '{ value[$$2] = $$3 } \
		$$2 == "cores" || $$2 == "name" { printf "/* %02d */ {\"%s\", \"%s\", %s, %d},\n", \
			value["rank"], $$2 == "name" ? $$3 : value["soc"], value["soc"], value["hw_version"], \
			/"cores"/ ? $$(NF - 1) : value["cores"] }' $^ | LC_ALL=C sort -s -k2,2 | { $(update); }
$(foreach arch,$(GUESTS),$(BUILD)/guest/$(arch)/shim/recorder/identity.o): \
	$(BUILD)/generated/outputs.inc $(BUILD)/generated/chips.inc

# The stand-in driver of bench/recorder.py.
$(BUILD)/bench/recorder_driver.so: $(BUILD)/guest/$(NATIVE)/bench/recorder_driver.o
	$(call guest_link,$(NATIVE),-shared)
