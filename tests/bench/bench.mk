# `make bench` runs the benchmarks beside PoCL and Intel's CPU runtime. BENCH_FLAGS go to compare.py.

PEERS ?= target/peers
VENDORS := etc/OpenCL/vendors

.PHONY: bench

# Intel's runtime comes first because the first platform supplies the expected results.
bench: dist $(PEERS)/intel/installed $(PEERS)/pocl/installed
	tests/bench/compare.py $(BENCH_FLAGS) intel=$(PEERS)/intel/$(VENDORS) \
		pocl=$(PEERS)/pocl/$(VENDORS) gantry=$(DIST)/$(VENDORS)

# `make bench-builds` times the builds of large kernels.
.PHONY: bench-builds
bench-builds:
	tests/bench/large_kernels.py target/large-kernels
	$(MAKE) bench BENCH_FLAGS="--sections cold --rounds 1 --kernels target/large-kernels"

# `make bench-sanitize` times checked kernels beside plain ones, and beside Oclgrind's.
.PHONY: bench-sanitize
bench-sanitize: export GANTRY_DEVICES := cpu
bench-sanitize: dist $(TEST_BIN)/bench/clbench
	tests/bench/sanitize.py $(GANTRY) $(TEST_BIN)/bench/clbench bounds
	tests/bench/sanitize.py $(GANTRY) $(TEST_BIN)/bench/clbench races

$(TEST_BIN)/bench/clbench: tests/bench/clbench.c | app-packages
	@mkdir -p $(@D)
	$(CC) -O2 $< -o $@ -lOpenCL -lm

$(PEERS)/intel/installed: PACKAGE := intel-opencl-rt
$(PEERS)/pocl/installed: PACKAGE := pocl-cpu=7.1
$(PEERS)/%/installed:
	@command -v micromamba >/dev/null || \
		{ echo "make bench needs micromamba on the PATH to install $(PACKAGE)" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(abspath $(@D)) -c conda-forge $(PACKAGE)
	touch $@

# `make bench-apps` runs packaged applications beside the same peers. BENCH_FLAGS go to apps/compare.py.
APPS_PYTHON := $(PEERS)/python
APPS_WHEELS := lightgbm==4.7.0 openmm==8.6.1 opencv-python-headless==5.1.0.95 numpy tifffile \
	pyopencl==2026.1.5 mako pyclesperanto==0.25.1 pyfai==2026.9.0 sasmodels==1.1.0 dpctl==0.21.1
BOOST_ALGORITHMS := $(TEST_BIN)/bench/boost_algorithms

.PHONY: bench-apps app-packages
bench-apps: dist $(PEERS)/intel/installed $(PEERS)/pocl/installed $(APPS_PYTHON)/ready $(BOOST_ALGORITHMS)
	BOOST_ALGORITHMS=$(abspath $(BOOST_ALGORITHMS)) $(APPS_PYTHON)/bin/python -B tests/bench/apps/compare.py \
		$(BENCH_FLAGS) intel=$(PEERS)/intel/$(VENDORS) pocl=$(PEERS)/pocl/$(VENDORS) gantry=$(DIST)/$(VENDORS)

app-packages:
	@scripts/packages apps

$(APPS_PYTHON)/ready: | app-packages
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet $(APPS_WHEELS)
	touch $@

$(BOOST_ALGORITHMS): tests/bench/apps/boost_algorithms.cpp | app-packages
	@mkdir -p $(@D)
	$(CXX) -O2 -Wno-deprecated-declarations -Wno-ignored-attributes $< -o $@ -lOpenCL
