/* Imports modules as Python does, and then reloads the last. Usage: opens_modules ROUNDS MODULE... */
#include "../device.h"
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

static void *use(const char *path) {
    char *folder = getcwd(NULL, 0);
    void *module = dlopen(path, RTLD_NOW);
    CHECK(module);
    /* A relative path now means nothing. */
    CHECK(chdir("/") == 0);
    CHECK(((int (*)(void))dlsym(module, "check_module"))());
    CHECK(chdir(folder) == 0);
    free(folder);
    return module;
}

int main(int count, char **words) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    for (int index = 2; index < count - 1; index++)
        use(words[index]);
    for (int round = 0; round < atoi(words[1]); round++)
        CHECK(dlclose(use(words[count - 1])) == 0);
    return 0;
}
