// The lanes of a vector exchange values through calls that the vectoriser replaces; its `exchange`
// module lists them. Each concerns the lanes that make the call together.
#include "group/lanes.h"

#define EXCHANGE(name) __asm__("__gantry_cpu.exchange." name) __attribute__((const, convergent))
