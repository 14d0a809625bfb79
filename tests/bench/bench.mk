# `make bench` runs the benchmarks beside PoCL and Intel's CPU runtime. BENCH_FLAGS go to compare.py.

PEERS ?= target/peers
VENDORS := etc/OpenCL/vendors

.PHONY: bench

# Intel's runtime comes first because the first platform supplies the expected results.
bench: dist $(PEERS)/intel/installed $(PEERS)/pocl/installed
	tests/bench/compare.py $(BENCH_FLAGS) intel=$(PEERS)/intel/$(VENDORS) \
		pocl=$(PEERS)/pocl/$(VENDORS) gantry=$(DIST)/$(VENDORS)

$(PEERS)/intel/installed: PACKAGE := intel-opencl-rt
$(PEERS)/pocl/installed: PACKAGE := pocl-cpu=7.1
$(PEERS)/%/installed:
	@command -v micromamba >/dev/null || \
		{ echo "make bench needs micromamba on the PATH to install $(PACKAGE)" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(abspath $(@D)) -c conda-forge $(PACKAGE)
	touch $@
