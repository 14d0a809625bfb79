# The AMD simulator's own programs, and newer releases of ROCr.

ROCR_6 := target/rocr-6
ROCR_SID := $(abspath target/rocr-sid)
AMD_PROGRAMS := $(addprefix $(TEST_BIN)/sim-amd/,entries memory resources two_gpus variables-gfx90a variables-gfx90c)

.PHONY: test-sim-rocr-6
test-wide: test-sim-rocr-6
test-sim-amd: $(AMD_PROGRAMS)

# The newer profiles need it, but `make test` does not.
ifeq ($(filter sim,$(MAKECMDGOALS)),sim)
sim: $(if $(shell command -v micromamba),$(ROCR_6))
endif

test-sim-rocr-6: sim $(ROCR_6) $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) $(SIM_PROGRAMS) $(AMD_PROGRAMS) $(AMD_OPENMP_PROGRAMS) \
		$(TEST_BIN)/sim-amd/generic_region
	ROCM_PATH=$(abspath $(ROCR_6)) tests/sim/amd/run gfx942 opencl openmp kernels machines faults check newer

$(ROCR_6):
	$(CONDA_CREATE) rocr-runtime=6

$(ROCR_SID)/.unpacked: | test-packages
	scripts/debian-root $(@D) sid libhsa-runtime64-1
	touch $@

$(TEST_BIN)/sim-amd/%: tests/sim/amd/programs/%.c tests/sim/amd/programs/sim.h tests/gpu/gpu.h tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)

$(TEST_BIN)/sim-amd/variables-%: tests/sim/amd/programs/variables.c | $(LIBOMP_19)
	@mkdir -p $(@D)
	$(CLANG_19) -O2 $(subst gfx90a,$*,$(CLANG_AMDGPU)) $< -o $@

# Generic processors need ROCr 6.4, which needs the C library beside it.
$(TEST_BIN)/sim-amd/generic_region: tests/sim/amd/programs/generic_region.c $(ROCR_SID)/.unpacked | $(LIBOMP_19)
	@mkdir -p $(@D)
	$(CLANG_19) -O2 -w -fopenmp --offload-arch=gfx9-generic -mcode-object-version=6 -nogpulib $< -o $@ \
		-Wl,--dynamic-linker=$(ROCR_SID)/usr/lib64/ld-linux-x86-64.so.2 \
		-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,$(ROCR_SID)/usr/lib/x86_64-linux-gnu
