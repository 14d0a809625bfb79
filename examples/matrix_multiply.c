/* An ordinary OpenCL program: a tiled matrix product, checked against the host's.
 * Build: cc -O2 matrix_multiply.c -lOpenCL -lm */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 512, TILE = 16 };

static const char *source =
    "kernel void multiply(global const float *a, global const float *b, global float *c) {\n"
    "    local float a_tile[16][16], b_tile[16][16];\n"
    "    int n = get_global_size(0), column = get_global_id(0), row = get_global_id(1);\n"
    "    int x = get_local_id(0), y = get_local_id(1);\n"
    "    float sum = 0;\n"
    "    for (int start = 0; start < n; start += 16) {\n"
    "        a_tile[y][x] = a[row * n + start + x];\n"
    "        b_tile[y][x] = b[(start + y) * n + column];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int k = 0; k < 16; k++)\n"
    "            sum += a_tile[y][k] * b_tile[k][x];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    c[row * n + column] = sum;\n"
    "}\n";

static float a[N][N], b[N][N], c[N][N];

static void check(cl_int status, const char *step) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with error %d\n", step, status);
        exit(1);
    }
}

static double largest_relative_error(void) {
    double largest = 0;
    for (int row = 0; row < N; row++) {
        for (int column = 0; column < N; column++) {
            double expected = 0;
            for (int k = 0; k < N; k++)
                expected += (double)a[row][k] * b[k][column];
            double error = fabs(c[row][column] - expected) / expected;
            largest = isnan(error) ? INFINITY : fmax(largest, error);
        }
    }
    return largest;
}

int main(void) {
    for (int row = 0; row < N; row++) {
        for (int column = 0; column < N; column++) {
            a[row][column] = rand() / (float)RAND_MAX;
            b[row][column] = rand() / (float)RAND_MAX;
        }
    }

    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    char name[256];
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "naming the device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "creating a context");
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, timed, &status);
    check(status, "creating a queue");

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "creating the program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "multiply", &status);
    check(status, "creating the kernel");

    void *matrices[] = {a, b, c};
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, matrices[i], &status);
        check(status, "creating a buffer");
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "setting an argument");
    }

    size_t global[] = {N, N}, local[] = {TILE, TILE};
    cl_event launch;
    cl_ulong start, end;
    status = clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, &launch);
    check(status, "launching");
    status = clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof c, c, 0, NULL, NULL);
    check(status, "reading the result");
    status = clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    check(status, "timing");
    status = clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    check(status, "timing");

    double error = largest_relative_error();
    int is_right = error < 1e-5;
    printf("%d x %d product on %s: %.2f ms, largest relative error %.1e: %s\n", N, N, name,
           (end - start) / 1e6, error, is_right ? "right" : "WRONG");
    return !is_right;
}
