# The C name of each rule of lint/rules.json: "cbuf-overflow" is RULE_CBUF_OVERFLOW.
$(BUILD)/generated/rules.inc: lint/rules.json
	sed -n 's/^ *"rule": "\(.*\)",$$/RULE_\1,/p' $< | tr a-z- A-Z_ | { $(update); }
lint $(call objects,$(call find,lint,*.c)): | $(BUILD)/generated/rules.inc
