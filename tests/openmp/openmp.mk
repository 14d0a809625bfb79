# OpenMP and OpenACC programs, built by the stock compilers. A program's suffix names its compiler.

OMP_BIN := $(TEST_BIN)/openmp
OMP_FLAGS := -O1 -g -D_GNU_SOURCE
X86_TARGET := -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu
# Debian's GPU runtime for clang exists only for version 19, whose package conflicts with 22's.
LIBOMP_19 := target/libomp-19/usr/lib/llvm-19/lib
CLANG_19 := clang-19 -I$(LIBOMP_19)/clang/19/include -L$(LIBOMP_19)
CLANG_NVPTX := -fopenmp --offload-arch=sm_90 -fopenmp-target-jit -nogpulib -lomptarget.devicertl
GCC_CPU := -foffload=disable
GCC_NVPTX := -no-pie -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 -DFOR_GPU
GCC_GCN := -no-pie -foffload=amdgcn-amdhsa -foffload-options=-march=gfx906 -DFOR_GPU

OMP_GCC_TESTS := maps objects at_exit openacc openacc_tool detached_task fortran_openmp fortran_openacc
OMP_CLANG_TESTS := maps objects at_exit destructors races function_pointers tool
OMP_CPU_PROGRAMS := $(addprefix $(OMP_BIN)/,$(OMP_GCC_TESTS:=-gcc) \
	$(OMP_CLANG_TESTS:=-clang22) $(OMP_CLANG_TESTS:=-clang19) descriptors-clang22 after_fork-gcc after_fork-clang22 \
	busy_fork-gcc nowait-gcc team_counts-gcc team_settings-gcc unified_memory-clang22)
OMP_NVPTX_PROGRAMS := $(addprefix $(OMP_BIN)/,$(OMP_GCC_TESTS:=-gcc-nvptx) openacc_streams-gcc-nvptx team_counts-gcc-nvptx \
	$(addsuffix -clang19-nvptx,maps objects at_exit destructors waiting_region math tool interop))
OMP_HELPERS := $(addprefix $(OMP_BIN)/,mixed late.so cell-clang22 cell-gcc \
	mistakes-clang22 mistakes-clang19-nvptx mistakes-gcc function_pointers-clang22-fixed \
	several_devices-clang22 several_devices-gcc)

.PHONY: test-openmp openmp-for-nvptx
test: test-openmp

test-openmp: fault-plugin sim $(OMP_CPU_PROGRAMS) $(OMP_HELPERS) $(OMP_BIN)/at_exit-gcc-gcn
	GANTRY_DEVICES=cpu OMP_TARGET_OFFLOAD=mandatory \
		tests/run-programs $(GANTRY) $(OMP_CPU_PROGRAMS) tests/openmp/messages.sh tests/openmp/linking/*.sh
	GANTRY_DEVICES=cpu GANTRY_CPU_DEVICES=3 tests/run-programs $(GANTRY) $(OMP_BIN)/several_devices-clang22 $(OMP_BIN)/several_devices-gcc
	GANTRY_DEVICES=hsa tests/with-sim gfx906 tests/run-programs $(GANTRY) $(OMP_BIN)/at_exit-gcc-gcn
	tests/openmp/strided.py $(GANTRY) 'clang-22 $(X86_TARGET)' '$(CLANG_19) $(X86_TARGET)'
	tests/failure/openmp_matrix.py $(GANTRY) $(FAULT_PLUGIN_PATH) $(OMP_BIN)/cell-clang22 $(OMP_BIN)/cell-gcc

openmp-for-nvptx: $(OMP_NVPTX_PROGRAMS) $(OMP_BIN)/omp_bench-gcc-nvptx $(OMP_BIN)/omp_bench-clang19-nvptx

$(LIBOMP_19): | test-packages
	mkdir -p target/libomp-19
	cd target/libomp-19 && apt-get download -qq libomp-19-dev && dpkg -x libomp-19-dev_*.deb .
	ln -sf /usr/lib/llvm-19/lib/libomp.so.5 /usr/lib/llvm-19/lib/libomptarget.so.19.1 $@

# Arguments: the suffix, the C and C++ compiler's command, and Fortran's if there is one.
define omp_compiler
$(OMP_BIN)/%-$(1): tests/openmp/%.c $(wildcard tests/openmp/*.h) | $(LIBOMP_19)
	@mkdir -p $$(@D)
	$(2) $$(OMP_FLAGS) $$< -o $$@
$(OMP_BIN)/%-$(1): tests/openmp/%.cpp tests/openmp/device.h | $(LIBOMP_19)
	@mkdir -p $$(@D)
	$(2) $$(OMP_FLAGS) $$< -o $$@ -lstdc++ -lm
$(OMP_BIN)/%-$(1): tests/openmp/%.f90 | test-packages
	@mkdir -p $$(@D)
	$(3) -O1 $$< -o $$@
$(OMP_BIN)/omp_bench-$(1): tests/bench/omp_bench.c | $(LIBOMP_19)
	@mkdir -p $$(@D)
	$(2) -O2 $$< -o $$@
endef

gcc_model = $$(if $$(findstring openacc,$$@),-fopenacc,-fopenmp)
$(eval $(call omp_compiler,clang22,clang-22 $(X86_TARGET) -fopenmp-extensions))
$(eval $(call omp_compiler,clang22-fixed,clang-22 $(X86_TARGET) -no-pie))
$(eval $(call omp_compiler,clang19,$(CLANG_19) $(X86_TARGET) -fopenmp-extensions))
$(eval $(call omp_compiler,clang19-nvptx,$(CLANG_19) $(CLANG_NVPTX) -fopenmp-extensions))
$(eval $(call omp_compiler,gcc,gcc-12 $(gcc_model) $(GCC_CPU),gfortran-12 $(gcc_model) $(GCC_CPU)))
$(eval $(call omp_compiler,gcc-nvptx,gcc-12 $(gcc_model) $(GCC_NVPTX),gfortran-12 $(gcc_model) $(GCC_NVPTX)))

$(OMP_BIN)/late.so: tests/openmp/linking/module.c tests/openmp/linking/memory.h | test-packages
	gcc-12 -fopenmp $(GCC_CPU) -shared -fPIC $< -o $@

$(OMP_BIN)/mixed: tests/openmp/mixed.c tests/openmp/device.h | test-packages
	gcc-12 -fopenacc $(GCC_CPU) -shared -fPIC $< -o $@.so
	clang-22 $(X86_TARGET) $< $(abspath $@.so) -lOpenCL -o $@

test-sim-nvidia: $(addprefix $(OMP_BIN)/,openacc_streams-gcc-nvptx \
	$(addsuffix -clang19-nvptx,waiting_region interop unified_memory))
test-sim-slow: $(OMP_BIN)/image_beside_kernel-gcc-nvptx
$(OMP_BIN)/image_beside_kernel-%: OMP_FLAGS += -Wl,--no-as-needed -lOpenCL -lm
$(OMP_BIN)/descriptors-clang22: OMP_FLAGS += -Wl,--wrap=__tgt_target_kernel
