# The entry points are demo, test, dist, install, deb and bench. Each tests/*/*.mk adds its own suite.

PREFIX ?= /usr/local
BUILD := target/release
DIST := target/dist
GANTRY := $(DIST)/bin/gantry
TEST_BIN := target/tests
TOOLS := target/tools

TEST_CFLAGS := -O1 -Wall -Wno-unused-function -Wno-deprecated-declarations
OPENCL_LIBS := -Wl,--as-needed -lclFFT -lOpenCL -lpthread -ldl -lm
OPENCL_SOURCES := $(wildcard tests/cases/*.c tests/opencl/*.c)
OPENCL_PROGRAMS := $(OPENCL_SOURCES:tests/%.c=$(TEST_BIN)/%)
OPENCL_SCRIPTS := $(wildcard tests/opencl/*.sh)

# The files whose first line names this interpreter.
scripts_for = $(shell grep -rlsI -m1 '^\#!.*$(1)' .ci examples scripts tests)

.PHONY: dist demo test lint test-rust test-opencl install deb header build-packages test-packages
.NOTPARALLEL:

dist: build-packages
	cargo build --release --workspace --locked
	scripts/assemble $(BUILD) $(DIST)

demo: dist target/examples/matrix_multiply
	$(GANTRY) devices
	$(GANTRY) run -- target/examples/matrix_multiply

install: dist
	scripts/install $(BUILD) "$(PREFIX)"

deb: dist
	scripts/deb $(BUILD) target

test: test-packages lint test-rust test-opencl

# mypy would take scripts without a suffix for one module, so it gets them one at a time.
lint: test-packages $(TOOLS)/bin/ruff
	cargo fmt --all --check
	cargo clippy --release --workspace --all-targets --locked -- -D warnings
	shellcheck --external-sources $(call scripts_for,sh$$)
	$(TOOLS)/bin/ruff check --no-cache .
	printf '%s\n' $(call scripts_for,python3) | xargs -n 1 $(TOOLS)/bin/mypy --strict --cache-dir=$(TOOLS)/mypy

test-rust: dist
	cargo test --release --workspace --locked

test-opencl: dist $(OPENCL_PROGRAMS) target/examples/matrix_multiply
	tests/run-programs $(GANTRY) $(OPENCL_PROGRAMS) $(OPENCL_SCRIPTS) target/examples/matrix_multiply

# Rewrites include/gantry_plugin.h from the ABI crate.
header:
	UPDATE_HEADER=1 cargo test --release -p gantry-abi --test header

build-packages:
	@scripts/packages build

test-packages:
	@scripts/packages test

$(TOOLS)/bin/ruff: | test-packages
	python3 -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet ruff mypy

$(OPENCL_PROGRAMS): $(TEST_BIN)/%: tests/%.c $(wildcard tests/cases/*.h tests/opencl/*.h) | test-packages
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $< -o $@ $(OPENCL_LIBS)

target/examples/matrix_multiply: examples/matrix_multiply.c | build-packages
	@mkdir -p $(@D)
	$(CC) -O2 -Wall $< -o $@ -lOpenCL -lm

include $(wildcard tests/*/*.mk)
