/* A tool of OpenACC's profiling interface sees each allocation and each launch. */
#include "device.h"

#include <acc_prof.h>
#include <openacc.h>

static int counts[acc_ev_last];
static const void *allocated;

static void note(acc_prof_info *construct, acc_event_info *event, acc_api_info *api) {
    CHECK(construct->event_type == event->event_type);
    counts[event->event_type]++;
    if (event->event_type == acc_ev_alloc && event->data_event.bytes >= 4000) allocated = event->data_event.device_ptr;
    if (event->event_type == acc_ev_enqueue_launch_end)
        CHECK(event->launch_event.kernel_name[0] && event->launch_event.num_gangs == 1);
}

int main(void) {
    static int data[1000];
    acc_event_t kinds[] = {acc_ev_alloc, acc_ev_free, acc_ev_enqueue_launch_start, acc_ev_enqueue_launch_end};
    for (int i = 0; i < 4; i++) acc_prof_register(kinds[i], note, acc_reg);
    CHECK(acc_create(data, sizeof data) == allocated && counts[acc_ev_alloc] == 1);
    acc_delete(data, sizeof data);
    CHECK(counts[acc_ev_free] == 1);
#pragma acc parallel num_gangs(1) copy(data)
    data[0] = 1;
    CHECK(data[0] == 1 && counts[acc_ev_enqueue_launch_start] == 1 && counts[acc_ev_enqueue_launch_end] == 1);
    return 0;
}
