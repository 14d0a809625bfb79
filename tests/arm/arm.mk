# Gantry for AArch64, built here and run under qemu.

ARM := target/arm
ARM_ROOT := $(abspath target/roots/arm64)
ARM_TRIPLE := aarch64-unknown-linux-gnu
ARM_GANTRY := $(ARM)/dist/bin/gantry
ARM_CC := clang-22 --target=aarch64-linux-gnu --sysroot=$(ARM_ROOT)
ARM_LINKER := $(ARM_CC) -fuse-ld=lld -Qunused-arguments
ARM_BUILD := CARGO_TARGET_DIR=$(ARM) CARGO_BUILD_TARGET=$(ARM_TRIPLE) TARGET_LLVM_PREFIX=$(ARM_ROOT)/usr/lib/llvm-22 \
	CC_$(subst -,_,$(ARM_TRIPLE))='$(ARM_LINKER)' CXXFLAGS_$(subst -,_,$(ARM_TRIPLE))=--sysroot=$(ARM_ROOT) \
	BINDGEN_EXTRA_CLANG_ARGS=--sysroot=$(ARM_ROOT) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$(abspath tests/with-arm) \
	RUSTFLAGS='-Clinker=clang-22 $(addprefix -Clink-arg=,$(wordlist 2,4,$(ARM_LINKER)))' scripts/build
ARM_OPENCL_PROGRAMS := $(OPENCL_SOURCES:tests/%.c=$(ARM)/tests/%)
ARM_OPENMP_PROGRAMS := $(addprefix $(ARM)/tests/openmp/,$(addsuffix -clang,maps objects at_exit destructors races \
	function_pointers tool after_fork) on_a_device-gcc nowait-gcc)
ARM_OPENMP_CLANG := $(ARM_LINKER) -fopenmp -fopenmp-extensions -fopenmp-targets=$(ARM_TRIPLE) -L$(ARM_ROOT)/usr/lib/llvm-22/lib \
	-Wl,--device-compiler=-fuse-ld=lld -Wl,--device-compiler=--sysroot=$(ARM_ROOT) -Wl,--enable-new-dtags,-rpath,/usr/lib/llvm-22/lib -O1 -g -D_GNU_SOURCE
# The compiler is about 30 times slower under qemu. GANTRY_SIM makes the programs use small sizes.
RUN_ON_ARM := TIME_LIMIT=1800 GANTRY_DEVICES=cpu OMP_TARGET_OFFLOAD=mandatory tests/with-arm tests/run-programs --no-skips $(ARM_GANTRY)

.PHONY: arm test-arm test-arm-programs test-arm-vectoriser
test-wide: test-arm
test-arm: test-arm-programs test-arm-vectoriser

$(ARM_ROOT)/.unpacked: | test-packages arm-packages
	scripts/debian-root $(@D) trixie:arm64 "bash coreutils findutils grep sed dash clinfo gcc-14 libgomp-plugin-nvptx1 \
		llvm-22-dev libclang-22-dev libstdc++-14-dev zlib1g-dev libzstd-dev libomp-22-dev liboffload-22-dev \
		ocl-icd-opencl-dev libclfft-dev"
	touch $@

arm: $(ARM_ROOT)/.unpacked
	if command -v rustup >/dev/null; then rustup target add $(ARM_TRIPLE); fi
	$(ARM_BUILD) --release
	CC='$(ARM_LINKER)' scripts/assemble $(ARM)/$(ARM_TRIPLE)/release $(ARM)/dist

test-arm-programs: arm $(ARM_OPENCL_PROGRAMS) $(ARM_OPENMP_PROGRAMS)
	tests/with-arm $(ARM_GANTRY) check --device cpu
	GANTRY_SIM=qemu $(RUN_ON_ARM) $(filter-out %/hot_kernels,$(ARM_OPENCL_PROGRAMS)) $(OPENCL_SCRIPTS)
	$(RUN_ON_ARM) $(ARM)/tests/opencl/hot_kernels $(ARM_OPENMP_PROGRAMS) tests/arm/neon.sh

# One generated kernel takes minutes to compile under qemu.
test-arm-vectoriser: arm
	VECTORISER_SEEDS=$${VECTORISER_SEEDS:-0..4} $(ARM_BUILD) test --release --locked -p gantry-compiler-server --test vectoriser

$(ARM)/tests/opencl/%: tests/opencl/%.c tests/opencl/support.h $(ARM_ROOT)/.unpacked
	@mkdir -p $(@D)
	$(ARM_LINKER) $(TEST_CFLAGS) -w -DTIME_LIMIT=1200 -DVALUE_COUNT=2048 $< -o $@ $(OPENCL_LIBS)

$(ARM)/tests/openmp/%-clang: tests/openmp/%.c $(ARM_ROOT)/.unpacked
	@mkdir -p $(@D)
	$(ARM_OPENMP_CLANG) $< -o $@

$(ARM)/tests/openmp/%-clang: tests/openmp/%.cpp $(ARM_ROOT)/.unpacked
	@mkdir -p $(@D)
	$(ARM_OPENMP_CLANG) $< -o $@ -lstdc++ -lm

$(ARM)/tests/openmp/%-gcc: tests/openmp/%.c $(ARM_ROOT)/.unpacked
	@mkdir -p $(@D)
	tests/with-arm gcc-14 -fopenmp $(GCC_CPU) $(OMP_FLAGS) $< -o $@
