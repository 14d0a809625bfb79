# The fault matrix, the stress test and other tests of the failure model.

FAILURE_PROGRAMS := $(patsubst tests/%.c,$(TEST_BIN)/%,$(wildcard tests/failure/*.c))
FAULT_PLUGIN_PATH := $(TEST_BIN)/fault-plugin
STRESS_COMMANDS ?= 200000
STRESS_FAULTS := run:%997:fail,copy:%211:fail,fill:%53:fail,allocate:%101:fail,free:%100000:fail

.PHONY: test-failure fault-plugin
test: test-failure

test-failure: fault-plugin $(FAILURE_PROGRAMS) $(OPENCL_PROGRAMS)
	tests/run-programs $(GANTRY) tests/failure/*.sh $(TEST_BIN)/failure/time_limit
	GANTRY_PLUGIN_PATH=$(FAULT_PLUGIN_PATH) GANTRY_DEVICES=fault,cpu GANTRY_FAULT=$(STRESS_FAULTS) \
		XDG_CACHE_HOME=$(abspath $(TEST_BIN)/cache) \
		timeout 600 $(GANTRY) run -- $(TEST_BIN)/failure/stress $(STRESS_COMMANDS)
	tests/failure/matrix.py $(GANTRY) $(FAULT_PLUGIN_PATH) $(TEST_BIN)/failure/opencl_cell

fault-plugin: test-crates
	install -D -t $(FAULT_PLUGIN_PATH) $(BUILD)/libgantry_plugin_fault.so

$(FAILURE_PROGRAMS): $(TEST_BIN)/%: tests/%.c $(wildcard tests/opencl/*.h) | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)
