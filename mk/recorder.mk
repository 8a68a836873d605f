# The recorder cannot load a dictionary, so the registers that hold an output's address are taken
# from them here, as {"soc", offset} entries.
$(BUILD)/generated/outputs.inc: $(wildcard dict/*/registers.json)
	awk -F'"' '$$2 == "soc" { soc = $$4 } $$2 == "offset" { offset = $$4 } \
		/"access": "write"/ { printf "{\"%s\", %s},\n", soc, offset }' $^ | { $(update); }
$(foreach arch,$(GUESTS),$(BUILD)/guest/$(arch)/shim/recorder/identity.o): \
	$(BUILD)/generated/outputs.inc

# The stand-in driver of bench/recorder.py.
$(BUILD)/bench/recorder_driver.so: $(BUILD)/guest/$(NATIVE)/bench/recorder_driver.o
	$(call guest_link,$(NATIVE),-shared)
