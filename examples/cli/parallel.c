/* `interpreter.run_parallel`: each process is a thread, and the hooks for collectives and channels pass messages.
 *
 * The attribute `programs` names a function for each process, as "f,g;h,k" for two replicas of two partitions. They
 * take the call's inputs and give its outputs in turn. `infeed` names the functions whose results fill the feed. */
#include "cli.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { FEED = -1, BY_CHANNEL = -1, MOST_PROCESSES = 256 };

/* A message goes from one process to another, or else BY_CHANNEL to whichever asks for that channel. */
typedef struct message {
    struct message *next;
    int64_t from, to;
    size_t size;
    char bytes[];
} message;

typedef struct network {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    message *messages;
    int running, waiting; /* processes; `waiting` counts those that have seen every change */
    unsigned long changes;
    bool stuck;
} network;

typedef struct process {
    network *net;
    int index;
    job work;
    const tir_tensor *inputs, *outputs;
    pthread_t thread;
    tir_error error;
} process;

static void announce_change(network *net) {
    net->waiting = 0;
    net->changes++;
    pthread_cond_broadcast(&net->changed);
}

static bool post(network *net, int64_t from, int64_t to, const void *bytes, size_t size) {
    message *sent = (message *)malloc(sizeof *sent + size);
    if (!sent) return false;
    *sent = (message){NULL, from, to, size};
    if (size) memcpy(sent->bytes, bytes, size);
    pthread_mutex_lock(&net->lock);
    message **last = &net->messages;
    while (*last) last = &(*last)->next;
    *last = sent;
    announce_change(net);
    pthread_mutex_unlock(&net->lock);
    return true;
}

/* Waits for a message. Fails, rather than hangs, once every process that is left is waiting. */
static bool collect(network *net, int64_t from, int64_t to, void *bytes, size_t size) {
    pthread_mutex_lock(&net->lock);
    message *found = NULL;
    while (!found && !net->stuck) {
        message **link = &net->messages;
        while (*link && ((*link)->from != from || (*link)->to != to)) link = &(*link)->next;
        found = *link;
        if (found) {
            *link = found->next;
        } else if (++net->waiting == net->running) {
            net->stuck = true;
            announce_change(net);
        } else {
            for (unsigned long seen = net->changes; seen == net->changes;) pthread_cond_wait(&net->changed, &net->lock);
        }
    }
    pthread_mutex_unlock(&net->lock);
    bool fits = found && found->size == size;
    if (fits && size) memcpy(bytes, found->bytes, size);
    free(found);
    return fits;
}

static bool all_gather(void *user, const int32_t *group, int count, const void *sent, void *received, size_t size) {
    const process *self = (const process *)user;
    bool good = true;
    for (int i = 0; good && i < count; i++) good = post(self->net, self->index, group[i], sent, size);
    for (int i = 0; good && i < count; i++)
        good = collect(self->net, group[i], self->index, (char *)received + (size_t)i * size, size);
    return good;
}

static bool post_tensors(network *net, int64_t channel, const tir_tensor *tensors, int count) {
    for (int i = 0; i < count; i++)
        if (!post(net, BY_CHANNEL, channel, tensors[i].data, tir_tensor_bytes(&tensors[i]))) return false;
    return true;
}

/* Nothing reads the outfeed. */
static bool send_tensors(void *net, int64_t channel, const tir_tensor *tensors, int count) {
    return channel == FEED || post_tensors((network *)net, channel, tensors, count);
}

static bool receive_tensors(void *net, int64_t channel, const tir_tensor *tensors, int count) {
    for (int i = 0; i < count; i++)
        if (!collect((network *)net, BY_CHANNEL, channel, tensors[i].data, tir_tensor_bytes(&tensors[i]))) return false;
    return true;
}

static void leave(network *net) {
    pthread_mutex_lock(&net->lock);
    net->running--;
    announce_change(net);
    pthread_mutex_unlock(&net->lock);
}

static void *run_process(void *user) {
    process *self = (process *)user;
    const tir_signature *signature = tir_program_signature(self->work.program);
    tir_run(self->work.runner, self->inputs, signature->input_count, self->outputs, signature->output_count,
            &self->error);
    leave(self->net);
    return NULL;
}

static const char *attribute_text(const tir_call *call, const char *name) {
    for (int i = 0; i < call->attribute_count; i++)
        if (call->attributes[i].text && strcmp(call->attributes[i].name, name) == 0) return call->attributes[i].text;
    return "";
}

static tir_function *next_function(parallel_setting *setting, const char **list) {
    char name[256];
    size_t size = strcspn(*list, ",;");
    snprintf(name, sizeof name, "%.*s", (int)size, *list);
    *list += size + ((*list)[size] != 0);
    return tir_find(setting->module, name, &setting->error);
}

static void fill_feed(parallel_setting *setting, network *net, const char *names) {
    const tensor_list none = {0};
    tir_error *error = &setting->error;
    while (*names && !error->code) {
        job work = {0};
        if (prepare_job(&work, next_function(setting, &names), &none, &setting->compiling, &setting->running, error) &&
            run_job(&work, &none, error) && !post_tensors(net, FEED, work.outputs.items, work.outputs.count))
            fail(error, "out of memory");
        free_job(&work);
    }
}

/* Compiles each process's function, and deals out the call's tensors. */
static void prepare_processes(parallel_setting *setting, const tir_call *call, process *processes,
                              const tir_compile_options *compiling, network *net) {
    const char *names = attribute_text(call, "programs");
    tir_error *error = &setting->error;
    int inputs = 0, outputs = 0;
    for (int i = 0; i < compiling->replicas * compiling->partitions && !error->code; i++) {
        process *each = &processes[i];
        *each = (process){.net = net, .index = i, .inputs = call->inputs + inputs, .outputs = call->outputs + outputs};
        tir_runner_options running = setting->running;
        running.collectives = (tir_collectives){i / compiling->partitions, i % compiling->partitions, all_gather, each};
        running.channels = (tir_channels){send_tensors, receive_tensors, net};
        each->work.program = tir_compile(next_function(setting, &names), compiling, error);
        each->work.runner = tir_runner_new(each->work.program, &running, error);
        if (!each->work.runner) return;
        inputs += tir_program_signature(each->work.program)->input_count;
        outputs += tir_program_signature(each->work.program)->output_count;
        if (inputs > call->input_count || outputs > call->output_count) break;
    }
    if (*names || inputs != call->input_count || outputs != call->output_count)
        fail(error, "interpreter.run_parallel needs a full grid of programs, with its operands and results theirs");
}

static void run_processes(process *processes, int count, network *net, tir_error *error) {
    int started = 0;
    net->running = count;
    while (started < count && pthread_create(&processes[started].thread, NULL, run_process, &processes[started]) == 0)
        started++;
    for (int i = started; i < count; i++) {
        fail(error, "could not start a thread for process %d", i);
        leave(net);
    }
    for (int i = 0; i < started; i++) pthread_join(processes[i].thread, NULL);
    /* A process that fails leaves the others waiting, so their hooks' failures say less than its own. */
    for (int i = 0; i < started; i++)
        if (processes[i].error.code && (!error->code || error->code == TIR_ERROR_HOST)) *error = processes[i].error;
}

const char *run_parallel(void *user, const tir_call *call) {
    parallel_setting *setting = (parallel_setting *)user;
    tir_compile_options compiling = setting->compiling;
    compiling.replicas = compiling.partitions = 1;
    for (const char *at = attribute_text(call, "programs"); *at; at++) {
        compiling.replicas += *at == ';';
        compiling.partitions += *at == ',' && compiling.replicas == 1;
    }
    if ((int64_t)compiling.replicas * compiling.partitions > MOST_PROCESSES) return "too many processes";
    int count = compiling.replicas * compiling.partitions;
    process *processes = (process *)allocate((size_t)count, sizeof *processes, &setting->error);
    if (!processes) return "out of memory";
    network net = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    fill_feed(setting, &net, attribute_text(call, "infeed"));
    prepare_processes(setting, call, processes, &compiling, &net);
    if (!setting->error.code) run_processes(processes, count, &net, &setting->error);
    for (int i = 0; i < count; i++) free_job(&processes[i].work);
    free(processes);
    for (message *next; net.messages; net.messages = next) {
        next = net.messages->next;
        free(net.messages);
    }
    return setting->error.code ? "a process failed" : NULL;
}
