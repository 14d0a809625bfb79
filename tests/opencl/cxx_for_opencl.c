/* C++ for OpenCL builds and links. Program-scope objects are constructed, or the build fails. */
#include "support.h"

enum { CXX_VERSION = 0x4230 };

static const char *const templates =
    "template <class T> T square(T x) { return x * x; }\n"
    "struct Base { int value; Base(int start) : value(start) {} };\n"
    "struct Guard : Base { global int *out; Guard(global int *to) : Base(6), out(to) {} ~Guard() { *out += 100; } };\n"
    "kernel void k(global int *out) {\n"
    "    Guard guard(out);\n"
    "    auto next = [&](int x) { return square(guard.value) + x; };\n"
    "    *out = next(1) + __OPENCL_CPP_VERSION__;\n"
    "}\n";

static const char *const objects =
    "struct Root { float value; Root(float x) : value(sqrt(x)) {} };\n"
    "global int made;\n"
    "struct Numbered { int number; __attribute__((noinline)) Numbered() : number(++made) {} };\n"
    "global Root root(25);\n"
    "global Numbered many[300];\n"
    "global Numbered *global last = many + made - 1;\n"
    "kernel void k(global int *out) { *out = root.value * 1000 + last->number++; }\n";

static void objects_are_constructed_once(void)
{
    cl_program program = build(objects, "-cl-std=CLC++2021");
    EQUAL(INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS), 1);
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    EQUAL(run_for_int(kernel), 5300);
    EQUAL(run_for_int(kernel), 5301);
}

static void units_share_inline_functions(void)
{
#define SHARED "struct S { int n; S(int x) : n(x) {} }; template <int N> int times(int x) { return N * x; }\n"
    const char *sources[] = {
        SHARED "global S first(2); int other(int x) { return times<3>(x) + first.n; }",
        SHARED "global S second(5); int other(int); kernel void k(global int *out) { *out = other(times<3>(second.n)); }",
    };
    cl_program units[2];
    for (int i = 0; i < 2; i++) {
        units[i] = NEW(clCreateProgramWithSource(context, 1, &sources[i], NULL, &err));
        CL(clCompileProgram(units[i], 0, NULL, "-cl-std=CLC++", 0, NULL, NULL, NULL, NULL));
    }
    cl_program program = NEW(clLinkProgram(context, 0, NULL, NULL, 2, units, NULL, NULL, &err));
    EQUAL(run_for_int(NEW(clCreateKernel(program, "k", &err))), 47);
}

static void expect_refusal(const char *source, const char *reason)
{
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, "-cl-std=CLC++2021", NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG), reason);
}

int main(void)
{
    watchdog();
    open_device();
    if (!has_extension("cl_ext_cxx_for_opencl"))
        SKIP("the device has no program-scope variables");
    EQUAL(INFO(cl_version, clGetDeviceInfo, device, CXX_VERSION), CL_MAKE_VERSION(1, 0, 0));
    EQUAL(run_for_int(build_kernel(templates, "-Werror -cl-std=CLC++")), 137 + 100);
    EQUAL(run_for_int(build_kernel(templates, "-Werror -cl-std=CLC++2021")), 137 + 202100);
    objects_are_constructed_once();
    units_share_inline_functions();
    expect_refusal("struct S { S() { printf(\"up\"); } }; global S s; kernel void k() {}", "constructor");
    expect_refusal("struct S { ~S() { printf(\"down\"); } }; global S s; kernel void k() {}", "destructor");
    return 0;
}
