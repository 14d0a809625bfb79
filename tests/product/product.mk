# The gantry command, the installed tree and the examples, used as a user would.

PRODUCT_TESTS := $(filter-out %/support.sh,$(wildcard tests/product/*.sh tests/product/*.py))

.PHONY: test-product
test: test-product

test-product: fault-plugin target/examples/matrix_multiply target/examples/mpi_pi \
		$(TEST_BIN)/opencl/events $(addprefix $(OMP_BIN)/,maps-clang22 maps-gcc mixed)
	tests/run-programs $(GANTRY) $(PRODUCT_TESTS)

target/examples/mpi_pi: examples/mpi_pi.c | test-packages
	@mkdir -p $(@D)
	OMPI_CC=gcc-12 mpicc -O2 -Wall -fopenmp -foffload=disable $< -o $@ -lm
