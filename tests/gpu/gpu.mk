# The tests that need a GPU, and the archive that takes them to a machine which has one.

GPU_PROGRAMS := $(patsubst tests/%.c,$(TEST_BIN)/%,$(wildcard tests/gpu/*.c))
SAVE_BINARIES := $(TEST_BIN)/ptx/save_binaries.so
NVIDIA_TOOLS := $(TOOLS)/nvidia
NVIDIA_PACKAGES := nvidia-cuda-nvcc-cu11==11.8.89 nvidia-cuda-nvcc==13.5.37 nvidia-cuda-nvdisasm==13.5.37
GPU_TOOLS := target/gpu-tools
GPU_ARCHIVE := target/gantry-gpu.tar.xz
SYSTEM_LIB := /usr/lib/x86_64-linux-gnu
GPU_LIBRARIES := libOpenCL.so.1 libclFFT.so.2 libomp.so.5 libgomp.so.1 libgomp-plugin-nvptx.so.1 \
	libgfortran.so.5 libquadmath.so.0 libatomic.so.1

.PHONY: test-gpu gpu-archive gpu-files
test: test-gpu

test-gpu: dist $(GPU_PROGRAMS) $(OPENCL_PROGRAMS) $(SAVE_BINARIES) $(NVIDIA_TOOLS)
	tests/run-programs $(GANTRY) $(GPU_PROGRAMS)
	tests/gpu/ptx/run $(GANTRY) $(NVIDIA_TOOLS) $(SAVE_BINARIES) $(OPENCL_PROGRAMS)

# NVIDIA's assemblers and disassembler, which need no GPU.
$(NVIDIA_TOOLS): | $(TOOLS)/bin/ruff
	rm -rf $@.part
	$(TOOLS)/bin/pip install --quiet --no-deps --target $@.part $(NVIDIA_PACKAGES)
	mv $@.part $@

$(SAVE_BINARIES): tests/gpu/ptx/save_binaries.c | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -shared -fPIC $< -o $@ -lOpenCL

gpu-files: dist $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) openmp-for-nvptx
	install -D -t $(GPU_TOOLS)/bin /usr/bin/clinfo /usr/bin/clpeak
	install -D -t $(GPU_TOOLS)/lib $(addprefix $(SYSTEM_LIB)/,$(GPU_LIBRARIES))
	$(CC) -O2 tests/bench/clbench.c -o $(GPU_TOOLS)/bin/clbench -lOpenCL -lm
	$(CC) -O2 tests/bench/habits.c -o $(GPU_TOOLS)/bin/habits -lOpenCL -lm
	$(CC) -O2 tests/bench/recorded.c -o $(GPU_TOOLS)/bin/recorded -lOpenCL -lm

gpu-archive: gpu-files
	tar -c --transform 's,^,gantry-gpu/,S' $(DIST) $(GPU_TOOLS) $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) \
		$(OMP_BIN)/*-gcc-nvptx $(OMP_BIN)/*-clang19-nvptx tests/run-programs tests/gpu tests/opencl tests/bench \
		tests/sanitize $(SANITIZE_BIN)/launch | xz -T0 -3 >$(GPU_ARCHIVE)
	@ls -lh $(GPU_ARCHIVE)
	@echo "On the GPU machine: tar -xf gantry-gpu.tar.xz && gantry-gpu/tests/gpu/run"

$(GPU_PROGRAMS): $(TEST_BIN)/%: tests/%.c tests/gpu/gpu.h $(wildcard tests/opencl/*.h) | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)
