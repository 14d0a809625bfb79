# The tests of the i915 plugin, on the simulated Intel GPU.

INTEL_PROGRAMS := $(patsubst tests/sim/intel/programs/%.c,$(TEST_BIN)/sim-intel/%,$(wildcard tests/sim/intel/programs/*.c))

.PHONY: test-sim-intel
test-sim: test-sim-intel

test-sim-intel: sim $(OPENCL_PROGRAMS) $(INTEL_PROGRAMS) \
		$(addprefix $(TEST_BIN)/sim/,kernels_agree injected_fault clbench)
	tests/sim/intel/run

$(TEST_BIN)/sim-intel/%: tests/sim/intel/programs/%.c tests/gpu/gpu.h tests/opencl/support.h tests/cases/check.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -I/usr/include/libdrm $< -o $@ $(OPENCL_LIBS) -ldrm_intel
