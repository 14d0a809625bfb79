# The entry points are demo, test, test-wide, dist, install, deb, portable, wheel and bench. Each tests/*/*.mk adds its own suite.

PREFIX ?= /usr/local
BUILD := target/release
DIST := target/dist
GANTRY := $(DIST)/bin/gantry
# The same tree, built with overflow checks and debug assertions.
CHECKED := target/checked
CHECKED_GANTRY := $(CHECKED)/bin/gantry
TEST_BIN := target/tests
TOOLS := target/tools

TEST_CFLAGS := -O1 -Wall -Wno-unused-function -Wno-deprecated-declarations
OPENCL_LIBS := -Wl,--as-needed -lclFFT -lOpenCL -lpthread -ldl -lm
OPENCL_SOURCES := $(wildcard tests/opencl/*.c)
OPENCL_PROGRAMS := $(OPENCL_SOURCES:tests/%.c=$(TEST_BIN)/%)
OPENCL_SCRIPTS := $(wildcard tests/opencl/*.sh)
# The cpu device has every feature, so a program that skips there has failed.
RUN_ON_CPU := GANTRY_DEVICES=cpu tests/run-programs --no-skips

# The files whose first line names this interpreter.
scripts_for = $(shell grep -rlsI -m1 '^\#!.*$(1)' .ci examples scripts tests)

.PHONY: dist checked demo test test-wide lint test-rust test-opencl test-checked install deb portable wheel header
.PHONY: test-crates build-packages demo-packages test-packages arm-packages
.NOTPARALLEL:

dist: build-packages
	scripts/build --release
	scripts/assemble $(BUILD) $(DIST)

# The simulators and the plugins that only tests use.
test-crates: dist
	scripts/build build --release --locked -p 'gantry-sim-*' -p gantry-plugin-fault -p gantry-plugin-worker

checked: build-packages
	scripts/build build --workspace --locked
	scripts/assemble target/debug $(CHECKED)

demo: demo-packages dist target/examples/matrix_multiply
	$(GANTRY) devices
	$(GANTRY) run -- target/examples/matrix_multiply

install: dist
	scripts/install $(BUILD) "$(PREFIX)"

deb: dist
	scripts/deb $(BUILD) target

portable:
	@mkdir -p target
	scripts/portable target

wheel: portable
	scripts/wheel target/portable/gantry target

test: test-packages lint test-rust test-opencl test-checked

# What is too slow for `make test`. A tests/*/*.mk adds to it with a line `test-wide: TARGET`.
test-wide: test-packages

# mypy would take scripts without a suffix for one module, so it gets them one at a time.
lint: test-packages $(TOOLS)/bin/ruff
	cargo fmt --all --check
	scripts/build clippy --release --workspace --all-targets --locked -- -D warnings
	shellcheck --external-sources $(call scripts_for,sh$$)
	$(TOOLS)/bin/ruff check --no-cache .
	printf '%s\n' $(call scripts_for,python3) | xargs -n 1 $(TOOLS)/bin/mypy --strict --cache-dir=$(TOOLS)/mypy
	$(TOOLS)/bin/mypy --strict --ignore-missing-imports --cache-dir=$(TOOLS)/mypy tests/bench/apps packaging/wheel

test-rust: checked
	scripts/build test --workspace --locked

test-opencl: dist $(OPENCL_PROGRAMS) target/examples/matrix_multiply
	$(RUN_ON_CPU) $(GANTRY) $(OPENCL_PROGRAMS) $(OPENCL_SCRIPTS) target/examples/matrix_multiply

# One of them: `make test-opencl/events` runs tests/opencl/events.c.
test-opencl/%: dist $(TEST_BIN)/opencl/%
	$(RUN_ON_CPU) $(GANTRY) $(TEST_BIN)/opencl/$*

# Rewrites include/gantry_plugin.h from the ABI crate.
header:
	UPDATE_HEADER=1 cargo test --release -p gantry-abi --test header

build-packages demo-packages test-packages arm-packages:
	@scripts/packages $(@:-packages=)

$(TOOLS)/bin/ruff: | test-packages
	python3 -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet ruff mypy

$(OPENCL_PROGRAMS): $(TEST_BIN)/%: tests/%.c $(wildcard tests/opencl/*.h) | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)

target/examples/matrix_multiply: examples/matrix_multiply.c | demo-packages
	@mkdir -p $(@D)
	$(CC) -O2 -Wall $(CPPFLAGS) $< -o $@ $(LDFLAGS) -lOpenCL -lm

include $(wildcard tests/*/*.mk)

# This comes last, since it uses the suites' lists of programs.
test-checked: checked sim $(OPENCL_PROGRAMS) $(OMP_CPU_PROGRAMS)
	OMP_TARGET_OFFLOAD=mandatory $(RUN_ON_CPU) $(CHECKED_GANTRY) $(OPENCL_PROGRAMS) $(OMP_CPU_PROGRAMS)
	tests/with-sim gfx90a $(CHECKED_GANTRY) check --device hsa
	tests/with-sim skl $(CHECKED_GANTRY) check --device i915
	tests/with-sim tgllp $(CHECKED_GANTRY) check --device levelzero
	tests/with-sim sm_90 $(CHECKED_GANTRY) check --device cuda
