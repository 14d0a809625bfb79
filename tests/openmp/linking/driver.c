/* With -DDRIVER, a GPU's driver, which shuts down in an exit handler. Otherwise a program that starts it
 * after registering a handler of its own. */
#include "../device.h"

void start_driver(void);
extern int is_driver_running;

#ifdef DRIVER
int is_driver_running;

static void stop_driver(void) {
    is_driver_running = 0;
    puts("stopped");
}

void start_driver(void) { is_driver_running = !atexit(stop_driver); }
#else
static void use_driver(void) { CHECK(is_driver_running); }

int main(void) {
    atexit(use_driver);
    start_driver();
    return 0;
}
#endif
