/* A region built for a whole family of processors. */
#include <stdio.h>

#ifdef __AMDGCN__
/* Clang 19 has no device runtime for those. With this one, every thread runs the region. */
#pragma omp begin declare target
int __kmpc_target_init(void *kernel_environment, void *launch_environment) { return -1; }
void __kmpc_target_deinit(void) {}
#pragma omp end declare target
#endif

int main(void)
{
    int lanes = 0;
#pragma omp target map(from : lanes)
    {
#ifdef __gfx9_generic__
        lanes = __builtin_amdgcn_wavefrontsize();
#else
        lanes = -1;
#endif
    }
    printf("a wave has %d lanes\n", lanes);
    return lanes != 64;
}
