/* With `requires unified_shared_memory`, a region follows the host's pointers, and needs no map. */
#pragma omp requires unified_shared_memory

#include "device.h"

struct node { int value; struct node *next; };

int total = 100;
#pragma omp declare target link(total)

int main(void) {
    struct node *list = NULL;
    for (int value = 1; value <= 10; value++) {
        struct node *first = malloc(sizeof *first);
        *first = (struct node){value, list};
        list = first;
    }
    int is_host = 1;
#pragma omp target map(total, is_host)
    {
        for (struct node *node = list; node; node = node->next) total += node->value++;
        is_host = omp_is_initial_device();
    }
    CHECK(!is_host && total == 155 && list->next->value == 10);
    return 0;
}
