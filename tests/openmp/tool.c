/* An OMPT tool sees every construct, copy and launch: by callbacks in both forms, and in a device trace. */
#define _GNU_SOURCE 1
#include "device.h"
#include <dlfcn.h>
#include <omp-tools.h>
#include <string.h>

static char called[256], traced[256];
static ompt_set_callback_t set_callback;
static ompt_function_lookup_t find_on_device;
static ompt_device_t *device;
static int images;

static void note(char *log, char event) { strncat(log, &event, 1); }
static char construct_letter(int kind, int endpoint) { return endpoint == ompt_scope_end ? ';' : " TEXU"[kind]; }
static char operation_letter(int kind) { return " atfd"[kind]; }

static void check_is_in_program(const void *code) {
    Dl_info own, other;
    CHECK(dladdr((void *)note, &own) && dladdr(code, &other) && own.dli_fbase == other.dli_fbase);
}

static void on_construct(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number, ompt_data_t *task,
                         ompt_id_t id, const void *code) {
    CHECK(number == 0 && id != 0);
    check_is_in_program(code);
    note(called, construct_letter(kind, endpoint));
}

static void on_operation(ompt_id_t construct, ompt_id_t id, ompt_target_data_op_t kind, void *from, int from_device,
                         void *to, int to_device, size_t bytes, const void *code) {
    int is_from_host = kind == ompt_target_data_alloc || kind == ompt_target_data_transfer_to_device;
    CHECK(bytes == 4 * sizeof(int) && from && to);
    CHECK((is_from_host ? from_device : to_device) == omp_get_initial_device());
    note(called, operation_letter(kind));
}

static void on_submit(ompt_id_t construct, ompt_id_t id, unsigned teams) { note(called, 'k'); }

static void on_construct_emi(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number, ompt_data_t *task,
                             ompt_data_t *target_task, ompt_data_t *data, const void *code) {
    if (endpoint == ompt_scope_begin) data->value = 77;
    note(called, construct_letter(kind, endpoint));
}

static void on_operation_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *data,
                             ompt_id_t *id, ompt_target_data_op_t kind) {
    if (endpoint == ompt_scope_begin) *id = 88;
    CHECK(data->value == 77 && *id == 88);
    note(called, operation_letter(kind));
}

static void on_request(int number, ompt_buffer_t **buffer, size_t *bytes) {
    *buffer = malloc(*bytes = 3 * sizeof(ompt_record_ompt_t) + 5);
}

#define ON_DEVICE(name) ((name##_t)find_on_device(#name))

static void on_complete(int number, ompt_buffer_t *buffer, size_t bytes, ompt_buffer_cursor_t cursor, int is_owned) {
    do {
        ompt_record_ompt_t *it = ON_DEVICE(ompt_get_record_ompt)(buffer, cursor);
        double age = omp_get_wtime() - ON_DEVICE(ompt_translate_time)(device, it->time);
        CHECK(age > -1 && age < 600);
        if (it->type == ompt_callback_target) {
            note(traced, construct_letter(it->record.target.kind, it->record.target.endpoint));
        } else if (it->type == ompt_callback_target_data_op) {
            CHECK(it->record.target_data_op.bytes == 4 * sizeof(int) && it->record.target_data_op.end_time >= it->time);
            note(traced, operation_letter(it->record.target_data_op.optype));
        } else {
            CHECK(it->type == ompt_callback_target_submit && it->record.target_kernel.end_time > it->time);
            note(traced, 'k');
        }
    } while (ON_DEVICE(ompt_advance_buffer_cursor)(device, buffer, bytes, cursor, &cursor));
    if (is_owned) free(buffer);
}

static void on_device(int number, const char *type, ompt_device_t *handle, ompt_function_lookup_t lookup) {
    device = handle, find_on_device = lookup;
    CHECK(ON_DEVICE(ompt_set_trace_ompt)(device, 1, 0) == ompt_set_always);
    CHECK(ON_DEVICE(ompt_start_trace)(device, on_request, on_complete));
}

static void on_load(void) { images++; }

#define REGISTER(event, function) CHECK(set_callback(ompt_callback_##event, (ompt_callback_t)function) == ompt_set_always)

static int start(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
    set_callback = (ompt_set_callback_t)lookup("ompt_set_callback");
    REGISTER(device_initialize, on_device);
    REGISTER(device_load, on_load);
    REGISTER(target, on_construct);
    REGISTER(target_data_op, on_operation);
    REGISTER(target_submit, on_submit);
    return 1;
}

static void finish(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {start, finish};
    return &tool;
}

int main(void) {
    int numbers[4] = {0};
#pragma omp target data map(to : numbers)
    {
#pragma omp target
        numbers[1] = !omp_is_initial_device();
#pragma omp target update from(numbers)
    }
    CHECK(numbers[1] == 1 && images == 1 && !strcmp(called, "Eat;Tk;Uf;Xd;"));
    CHECK(ON_DEVICE(ompt_stop_trace)(device) && !strcmp(traced, called));

    called[0] = 0;
    REGISTER(target_emi, on_construct_emi);
    REGISTER(target_data_op_emi, on_operation_emi);
#pragma omp target map(from : numbers)
    numbers[0] = 1;
    CHECK(!strcmp(called, "Taakffdd;"));
    return 0;
}
