# `gantry sanitize` on the cpu device. The simulators' suites and tests/gpu/run repeat the kernels.

SANITIZE_BIN := $(TEST_BIN)/sanitize
SANITIZE_PROGRAMS := $(SANITIZE_BIN)/launch $(SANITIZE_BIN)/calls

.PHONY: test-sanitize
test: test-sanitize
test-sim-amd test-sim-intel test-sim-nvidia test-sim-rocr-6 gpu-files: $(SANITIZE_BIN)/launch

test-sanitize: export GANTRY_DEVICES := cpu
test-sanitize: dist $(SANITIZE_PROGRAMS) | test-packages
	tests/sanitize/check $(GANTRY) tests/sanitize/kernels.cl $(SANITIZE_BIN)/launch tests/sanitize/kernels.cl
	tests/sanitize/check $(GANTRY) tests/sanitize/calls.c $(SANITIZE_BIN)/calls
	tests/run-programs $(GANTRY) tests/sanitize/*.sh

$(SANITIZE_PROGRAMS): $(TEST_BIN)/%: tests/%.c tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -g $< -o $@ $(OPENCL_LIBS)
