# gdb, perf and NVIDIA's tools on kernels, and what is known of a kernel after a crash or a hang.

.PHONY: test-debuggers
test: test-debuggers

test-debuggers: dist fault-plugin $(TEST_BIN)/debuggers/run_kernels $(TOOLS)/nvidia
	tests/run-programs $(GANTRY) tests/debuggers/*.sh

$(TEST_BIN)/debuggers/run_kernels: tests/debuggers/run_kernels.c tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)
