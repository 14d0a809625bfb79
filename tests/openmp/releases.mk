# The same programs, built by the compilers of later Debian releases. Each release is unpacked under
# target/roots, and a program is linked with the libraries there, so it runs here.

ROOTS := $(abspath target/roots)
gcc_packages = "g++-$(1) gfortran-$(1) gcc-$(1)-offload-nvptx gcc-$(1)-offload-amdgcn"
clang_packages = "clang-$(1) clang-tools-$(1) llvm-$(1) lld-$(1) libomp-$(1)-dev $(2)"
BASE_PACKAGES := "bash coreutils grep sed dash libc6-dev"

$(ROOTS)/trixie/.unpacked: | test-packages
	scripts/debian-root $(@D) trixie $(BASE_PACKAGES) $(call clang_packages,18) \
		$(foreach version,13 14,$(call gcc_packages,$(version)))
	touch $@

$(ROOTS)/sid/.unpacked: | test-packages
	scripts/debian-root $(@D) sid $(BASE_PACKAGES) \
		$(foreach version,21 23,$(call clang_packages,$(version),liboffload-$(version)-dev)) \
		$(foreach version,15 16,$(call gcc_packages,$(version)))
	touch $@

# Arguments: the release, the compiler, and a folder with further libraries.
in_root = tests/with-root $(1) $(2) -Wl,--dynamic-linker=$(ROOTS)/$(1)/usr/lib64/ld-linux-x86-64.so.2 \
	-Wl,--enable-new-dtags,-rpath,$(ROOTS)/$(1)/usr/lib/x86_64-linux-gnu:$(ROOTS)/$(1)/usr/lib/$(3) \
	$(if $(3),-L/usr/lib/$(3)) -Wl,--no-as-needed -lm -lgcc_s

# Arguments: the release and the version.
later_clang = $(call omp_compiler,clang$(2),$(call in_root,$(1),clang-$(2),llvm-$(2)/lib) $(X86_TARGET) -fopenmp-extensions)

define later_gcc
$(call omp_compiler,gcc$(2),$(call in_root,$(1),gcc-$(2)) $(gcc_model) $(GCC_CPU),$(call in_root,$(1),gfortran-$(2)) $(gcc_model) $(GCC_CPU))
$(call omp_compiler,gcc$(2)-nvptx,$(call in_root,$(1),gcc-$(2)) $(gcc_model) $(GCC_NVPTX),$(call in_root,$(1),gfortran-$(2)) $(gcc_model) $(GCC_NVPTX))
$(call omp_compiler,gcc$(2)-gcn,$(call in_root,$(1),gcc-$(2)) $(gcc_model) $(GCC_GCN))
endef

$(eval $(call later_clang,trixie,18))
$(foreach version,21 23,$(eval $(call later_clang,sid,$(version))))
$(foreach version,13 14,$(eval $(call later_gcc,trixie,$(version))))
$(foreach version,15 16,$(eval $(call later_gcc,sid,$(version))))
CLANG_21_JIT := $(call in_root,sid,clang-21,llvm-21/lib) -fopenmp -fopenmp-extensions -fopenmp-target-jit -nogpulib -Xoffload-linker -lompdevice
$(eval $(call omp_compiler,clang21-nvptx,$(CLANG_21_JIT) --offload-arch=sm_90))
$(eval $(call omp_compiler,clang21-amdgpu,$(CLANG_21_JIT) --offload-arch=gfx90a))

# Arguments: the tests, and the suffixes.
built_by = $(foreach suffix,$(2),$(addprefix $(OMP_BIN)/,$(1:=-$(suffix))))
# Left out: clang 18 destroys an image's objects after the test has looked, and clang 23 cannot link
# a virtual call for x86-64. With GCC 15 and 16 the cpu device shares memory, which most tests rule out.
LATER_CPU_PROGRAMS := $(filter-out %/destructors-clang18 %/objects-clang23,$(call built_by,$(OMP_CLANG_TESTS),clang18 clang21 clang23)) \
	$(call built_by,$(OMP_GCC_TESTS),gcc13 gcc14) $(call built_by,on_a_device detached_task,gcc15 gcc16) \
	$(call built_by,after_fork,clang18 clang21 clang23 gcc13 gcc14) $(call built_by,busy_fork team_settings not_initial,gcc15 gcc16)
LATER_NVPTX_PROGRAMS := $(call built_by,maps objects destructors math tool interop,clang21-nvptx) \
	$(call built_by,interop team_counts,gcc15-nvptx gcc16-nvptx) \
	$(call built_by,$(OMP_GCC_TESTS),gcc13-nvptx gcc14-nvptx gcc15-nvptx gcc16-nvptx) \
	$(call built_by,indirect,gcc14-nvptx gcc15-nvptx gcc16-nvptx)
# Debian's GCC 16 has no libraries for a GPU that is simulated, and lld 21 crashes on `maps`.
LATER_GCN_PROGRAMS := $(call built_by,maps objects openacc,gcc13-gcn gcc14-gcn gcc15-gcn) \
	$(call built_by,indirect,gcc14-gcn gcc15-gcn)
LATER_AMDGPU_PROGRAMS := $(call built_by,objects destructors math formats,clang21-amdgpu)
$(LATER_CPU_PROGRAMS) $(LATER_NVPTX_PROGRAMS) $(LATER_GCN_PROGRAMS) $(LATER_AMDGPU_PROGRAMS): | compilers
$(call built_by,not_initial,gcc15 gcc16): OMP_FLAGS += $$(tests/with-root sid $(GANTRY) flags --device cpu gcc-15)
$(call built_by,not_initial,gcc15 gcc16): | dist

.PHONY: compilers test-compilers
compilers: $(ROOTS)/trixie/.unpacked $(ROOTS)/sid/.unpacked

test-wide: test-compilers
test-compilers: export OMP_TARGET_OFFLOAD = mandatory
test-compilers: sim $(LATER_CPU_PROGRAMS) $(LATER_NVPTX_PROGRAMS) $(LATER_GCN_PROGRAMS) $(LATER_AMDGPU_PROGRAMS)
	$(RUN_ON_CPU) $(GANTRY) $(LATER_CPU_PROGRAMS)
	GANTRY_DEVICES=hsa tests/with-sim gfx906 tests/run-programs --no-skips $(GANTRY) $(LATER_GCN_PROGRAMS)
	GANTRY_DEVICES=hsa tests/with-sim gfx90a tests/run-programs --no-skips $(GANTRY) $(LATER_AMDGPU_PROGRAMS)
	if $(GANTRY) run --device cuda -- true; then GANTRY_DEVICES=cuda tests/run-programs $(GANTRY) $(LATER_NVPTX_PROGRAMS); \
		else echo "SKIP  the programs for NVIDIA GPUs: there is none"; fi
	tests/openmp/strided.py $(GANTRY) '$(call in_root,sid,clang-23,llvm-23/lib) $(X86_TARGET)'
