# Packs the tree of `make portable`. docs/install.md has the commands.
package:
  name: gantry-opencl
  version: 0.1.0

source:
  path: ../../target/portable/gantry
  use_gitignore: false

build:
  # conda puts the environment's path into the .icd file.
  script:
    - cp -r bin include lib libexec share "$PREFIX"
    - mkdir -p "$PREFIX/etc/OpenCL/vendors"
    - echo "$PREFIX/lib/libgantry.so.1" >"$PREFIX/etc/OpenCL/vendors/gantry.icd"
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28
    - ocl-icd

tests:
  - requirements:
      run:
        - clinfo
    script:
      - gantry check --device cpu
      - clinfo -l | grep Gantry

about:
  summary: An OpenCL, OpenMP and OpenACC runtime for CPUs and GPUs
  license: (MIT OR Apache-2.0) AND Apache-2.0 WITH LLVM-exception
  license_file: share/doc/gantry/copyright
