/* A wait gives its own callbacks time to return, but none of another context or an unrelated queue.
 *
 * The stranger's callback waits to be let go, and the program lets it go after its blocking call. If
 * that call waited for the callback, the callback would give up first, in every round. */
#include "support.h"
#include <semaphore.h>
#include <time.h>

/* A wait gives a callback 100 ms. */
enum { GIVE_UP_NS = 50 * 1000 * 1000, ROUNDS = 40 };

static sem_t begun, let_go, ended;
static int was_let_go;

static void CL_CALLBACK stranger(cl_event event, cl_int status, void *data)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + GIVE_UP_NS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + GIVE_UP_NS) % 1000000000;
    sem_post(&begun);
    was_let_go = sem_timedwait(&let_go, &until) == 0;
    sem_post(&ended);
}

static void CL_CALLBACK note_late(cl_event event, cl_int status, void *flag)
{
    usleep(2000);
    *(atomic_int *)flag = 1;
}

/* Makes a marker of the queue end, with a callback, and waits for neither. */
static cl_event cause_callback(cl_context in, cl_command_queue on,
                               void(CL_CALLBACK *callback)(cl_event, cl_int, void *), void *data)
{
    cl_event marker, gate = NEW(clCreateUserEvent(in, &err));
    CL(clEnqueueMarkerWithWaitList(on, 1, &gate, &marker));
    CL(clSetEventCallback(marker, CL_COMPLETE, callback, data));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    return marker;
}

static int plain_wait(void)
{
    CL(clFinish(queue));
    return 1;
}

static int wait_for_own_callback(void)
{
    static atomic_int flags[2 * ROUNDS], used;
    atomic_int *flag = &flags[used++];
    cause_callback(context, queue, note_late, flag);
    CL(clFinish(queue));
    return *flag;
}

static int wait_for_callback_of_dependency(void)
{
    static atomic_int flags[ROUNDS], used;
    atomic_int *flag = &flags[used++];
    cl_command_queue first = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    cl_command_queue second = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    cl_event earlier = cause_callback(context, first, note_late, flag);
    CL(clEnqueueMarkerWithWaitList(second, 1, &earlier, NULL));
    CL(clFinish(second));
    return *flag;
}

/* A busy machine can spoil a round, so one good round is enough. */
static void expect_beside_stranger(cl_context in, int (*wait)(void), const char *fault)
{
    cl_command_queue other = NEW(clCreateCommandQueueWithProperties(in, device, NULL, &err));
    for (int round = 0; round < ROUNDS; round++) {
        sem_init(&let_go, 0, 0);
        cause_callback(in, other, stranger, NULL);
        sem_wait(&begun);
        int saw_own_callback = wait();
        sem_post(&let_go);
        sem_wait(&ended);
        if (was_let_go && saw_own_callback)
            return;
    }
    FAIL("%s", fault);
}

int main(void)
{
    watchdog();
    open_device();
    sem_init(&begun, 0, 0);
    sem_init(&ended, 0, 0);
    cl_context other = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    expect_beside_stranger(context, plain_wait, "a wait was held up by an unrelated queue");
    expect_beside_stranger(other, plain_wait, "a wait was held up by another context");
    expect_beside_stranger(other, wait_for_own_callback, "a callback was held up or not waited for");
    expect_beside_stranger(other, wait_for_callback_of_dependency, "a dependency's callback was not waited for");
    return 0;
}
