# The portable archive and the wheel, tried as a new user on other systems.

INSTALL := $(abspath target/install)
# Their programs run on every glibc that the archive does.
OLD_PROGRAMS := $(INSTALL)/programs
OLD_CC := target/toolchain/bin/clang --no-default-config -fuse-ld=lld -O1 -w -D_GNU_SOURCE \
	--sysroot=$(abspath target/toolchain)/x86_64-conda-linux-gnu/sysroot -L$(OLD_PROGRAMS)/lib -I$(OLD_PROGRAMS)/include \
	-idirafter /usr/include -Wl,--enable-new-dtags,-rpath,$(OLD_PROGRAMS)/lib
CONDA_CREATE = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $@

.PHONY: test-install
test-wide: test-install

test-install: wheel $(OLD_PROGRAMS) $(INSTALL)/glibc-2.28 $(INSTALL)/glibc-2.34 $(INSTALL)/debian-13/.unpacked
	$(OLD_CC) tests/opencl/clfft.c -o $(OLD_PROGRAMS)/bin/clfft $(OPENCL_LIBS)
	$(OLD_CC) $(X86_TARGET) -L/usr/lib/llvm-22/lib -Wl,--allow-shlib-undefined tests/openmp/on_a_device.c -o $(OLD_PROGRAMS)/bin/region
	tests/install/archive target/gantry-*-linux-x86_64.tar.xz $(INSTALL)
	tests/install/wheel target/gantry_opencl-*.whl

$(OLD_PROGRAMS):
	$(CONDA_CREATE) clinfo clfft ocl-icd llvm-openmp

$(INSTALL)/glibc-%:
	$(CONDA_CREATE) sysroot_linux-64=$*

$(INSTALL)/debian-13/.unpacked: | test-packages
	scripts/debian-root $(@D) trixie "clinfo ocl-icd-libopencl1"
	touch $@
