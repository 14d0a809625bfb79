# The levelzero plugin, and both Intel plugins with the drivers and compilers of Debian unstable.

DISCRETE_DRIVER := $(TEST_BIN)/sim-levelzero/libze_discrete.so
LEVELZERO_PROGRAMS := $(OPENCL_PROGRAMS) $(GPU_PROGRAMS) $(SIM_PROGRAMS) $(INTEL_PROGRAMS) $(DISCRETE_DRIVER)

.PHONY: test-sim-levelzero test-sim-levelzero-slow test-intel-current
test-sim: test-sim-levelzero
test-wide: test-sim-levelzero-slow test-intel-current

test-sim-levelzero: sim $(LEVELZERO_PROGRAMS)
	tests/sim/levelzero/run

test-sim-levelzero-slow: sim $(LEVELZERO_PROGRAMS)
	tests/sim/levelzero/run programs features older

test-intel-current: sim $(LEVELZERO_PROGRAMS) $(ROOTS)/intel/.unpacked
	tests/with-root intel tests/sim/intel/run pinned relocated newer slow
	tests/with-root intel tests/sim/levelzero/run basics discrete faults programs features older later_gpus

$(ROOTS)/intel/.unpacked: | test-packages
	scripts/debian-root $(@D) sid "bash coreutils findutils grep sed dash python3 clinfo libclfft2 libigc-tools \
		libdrm-intel1 libze1 libze-intel-gpu1 libze-intel-gpu-legacy1-1 intel-opencl-icd \
		intel-ocloc intel-ocloc-legacy libigc1"
	touch $@

$(DISCRETE_DRIVER): tests/sim/levelzero/discrete.c | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -shared -fPIC $< -o $@ -Wl,--no-as-needed -l:libze_intel_gpu.so.1 -ldl
