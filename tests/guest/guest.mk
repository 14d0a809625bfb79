# The cpu device in a process that has limits, policies and a floating-point mode of its own.

GUEST_PROGRAMS := $(patsubst tests/%.c,$(TEST_BIN)/%,$(wildcard tests/guest/*.c))
GUEST_OPENMP_PROGRAMS := $(TEST_BIN)/guest/float_mode-clang22 $(TEST_BIN)/guest/float_mode-gcc

.PHONY: test-guest test-many-programs
test: test-guest
test-wide: test-many-programs

test-guest: dist $(GUEST_PROGRAMS) $(GUEST_OPENMP_PROGRAMS)
	GANTRY_DEVICES=cpu tests/run-programs $(GANTRY) $(GUEST_PROGRAMS) $(GUEST_OPENMP_PROGRAMS)

# More programs than Linux allows a process mappings.
test-many-programs: dist $(TEST_BIN)/guest/many_programs
	XDG_CACHE_HOME=$(abspath $(TEST_BIN)/cache) $(GANTRY) run --device cpu -- $(TEST_BIN)/guest/many_programs 70000

$(GUEST_PROGRAMS): $(TEST_BIN)/%: tests/%.c tests/guest/guest.h tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)

$(TEST_BIN)/guest/in_constructor: $(TEST_BIN)/guest/in_constructor.so
$(TEST_BIN)/guest/in_constructor.so: tests/guest/in_constructor.c | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -DLIBRARY -shared -fPIC $< -o $@ $(OPENCL_LIBS)

$(TEST_BIN)/guest/%-clang22: tests/guest/openmp/%.c | test-packages
	@mkdir -p $(@D)
	clang-22 $(X86_TARGET) $(OMP_FLAGS) $< -o $@ -lm -Xoffload-linker -lm

$(TEST_BIN)/guest/%-gcc: tests/guest/openmp/%.c | test-packages
	@mkdir -p $(@D)
	gcc-12 -fopenmp $(GCC_CPU) $(OMP_FLAGS) $< -o $@ -lm
