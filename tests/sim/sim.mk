# The simulated GPUs, and the tests that run on them.

SIM_BIN := $(TEST_BIN)/sim
AMD_TOPOLOGIES := $(addprefix target/sim/,gfx902 gfx906 gfx906-pair gfx90a gfx90a-pair gfx90c gfx942 gfx1030 gfx1100 gfx1151 gfx1201)
CLANG_AMDGPU := -fopenmp --offload-arch=gfx90a -nogpulib -lomptarget.devicertl

SIM_PROGRAMS := $(addprefix $(SIM_BIN)/,kernels_agree injected_fault enqueue_returns media_ops clbench)
INTEL_PROGRAMS := $(patsubst tests/sim/intel/programs/%.c,$(TEST_BIN)/sim-intel/%,$(wildcard tests/sim/intel/programs/*.c))
INTEL_PROGRAMS += $(TEST_BIN)/sim-intel/level_zero.spv
FORWARD_PLUGIN := $(TEST_BIN)/sim-intel/forward/libgantry_plugin_forward.so
NVIDIA_PROGRAMS := $(addprefix $(TEST_BIN)/sim-nvidia/,client graphs identity rig routes)
AMD_OPENMP_PROGRAMS := $(addprefix $(OMP_BIN)/,maps-gcc-gcn objects-gcc-gcn openacc-gcc-gcn \
	printing-gcc-gcn maps-clang19-amdgpu objects-clang19-v4-amdgpu destructors-clang19-amdgpu \
	amdgpu_regions-clang19-amdgpu amdgpu_regions-clang19-jit-amdgpu math-clang19-jit-amdgpu \
	destructors-clang19-jit-amdgpu formats-clang19-jit-amdgpu)

.PHONY: sim test-sim test-sim-amd test-sim-intel test-sim-nvidia test-sim-slow
test: test-sim
test-wide: test-sim-slow
test-sim: test-sim-amd test-sim-intel test-sim-nvidia

sim: test-crates $(AMD_TOPOLOGIES)

test-sim-amd: sim $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) $(SIM_PROGRAMS) $(AMD_OPENMP_PROGRAMS)
	tests/sim/amd/run

test-sim-intel: sim $(OPENCL_PROGRAMS) $(SIM_PROGRAMS) $(INTEL_PROGRAMS) $(FORWARD_PLUGIN) $(TEST_BIN)/gpu/two_gpus
	tests/sim/intel/run

test-sim-nvidia: sim fault-plugin $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) $(NVIDIA_PROGRAMS) $(TEST_BIN)/failure/failed_recording
	tests/sim/nvidia/run

test-sim-slow: sim $(OPENCL_PROGRAMS) $(SIM_PROGRAMS) $(INTEL_PROGRAMS)
	tests/sim/amd/run slow
	tests/sim/intel/run slow products
	tests/sim/nvidia/run slow

include tests/sim/amd/amd.mk
include tests/sim/levelzero/levelzero.mk

$(AMD_TOPOLOGIES): target/sim/%: tests/sim/amd/topology
	$< $* $@ && touch $@

$(SIM_BIN)/%: tests/sim/%.c tests/gpu/gpu.h tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)

$(TEST_BIN)/sim-intel/%: tests/sim/intel/programs/%.c tests/gpu/gpu.h tests/opencl/support.h | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -I/usr/include/libdrm $< -o $@ $(OPENCL_LIBS) -ldrm_intel -lze_loader

$(TEST_BIN)/sim-intel/%.spv: tests/sim/intel/programs/%.cl | test-packages
	@mkdir -p $(@D)
	clang-22 --target=spirv64 -cl-std=CL2.0 -O2 -c $< -o $@

$(FORWARD_PLUGIN): examples/plugin-opencl/forward.c include/gantry_plugin.h | test-packages
	@mkdir -p $(@D)
	$(CC) -O1 -Wall -Werror -shared -fPIC -Iinclude $< -o $@ -ldl -lpthread

$(TEST_BIN)/sim-nvidia/%: tests/sim/nvidia/programs/%.c $(wildcard tests/opencl/*.h) | test-packages sim
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS) -L$(BUILD) -lgantry_sim_nvidia

$(SIM_BIN)/clbench: tests/bench/clbench.c | test-packages
	@mkdir -p $(@D)
	$(CC) -O2 $< -o $@ -lOpenCL -lm

$(eval $(call omp_compiler,gcc-gcn,gcc-12 $(gcc_model) $(GCC_GCN)))
$(eval $(call omp_compiler,clang19-amdgpu,$(CLANG_19) $(CLANG_AMDGPU) -fopenmp-extensions))
$(eval $(call omp_compiler,clang19-v4-amdgpu,$(CLANG_19) $(CLANG_AMDGPU) -mcode-object-version=4 -Qunused-arguments))
$(eval $(call omp_compiler,clang19-jit-amdgpu,$(CLANG_19) $(CLANG_AMDGPU) -fopenmp-target-jit))
# Clang 19's AMDGPU back end crashes on these programs at -O1.
$(OMP_BIN)/%-amdgpu: OMP_FLAGS += -O2
