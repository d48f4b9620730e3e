// Streams and events. No thread runs a stream: its work is done by whoever waits for it, and only
// as far as that wait needs.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver.h"

#define NON_BLOCKING 1

struct stream {
  struct resource resource;
  bool blocking;  // ordered with the default stream
  bool running, queried, awaited;
  pthread_t submitter;
  uint64_t submitted, finished;
  struct work *first, *last;
  struct stream *next;
};

struct event {
  struct resource resource;
  struct mark mark;
};

struct wait {
  struct work work;
  struct mark mark;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream default_streams[MAX_DEVICES];  // each heads the list of its device's streams

__attribute__((constructor)) static void name_default_streams(void) {
  for (int device = 0; device < MAX_DEVICES; device++)
    default_streams[device].resource.device = device;
}

// Runs the stream towards the mark without ever waiting, and returns whether it got there.
static bool advance(struct mark mark) {
  struct stream *stream = mark.stream;
  if (!stream) return true;
  pthread_mutex_lock(&lock);
  while (stream->finished < mark.items && !stream->running &&
         !sim_has_fault(stream->resource.device, BLOCK_STREAMS)) {
    struct work *work = stream->first;
    stream->running = true;
    pthread_mutex_unlock(&lock);
    bool finished = work->step(work);
    pthread_mutex_lock(&lock);
    stream->running = false;
    if (!finished) break;
    stream->first = work->next;
    stream->finished++;
    free(work);
  }
  bool reached = stream->finished >= mark.items;
  pthread_mutex_unlock(&lock);
  return reached;
}

static bool run_wait(struct work *work) { return advance(((struct wait *)work)->mark); }

static struct work *new_wait(struct mark mark) {
  struct wait *wait = sim_allocate(sizeof *wait);
  *wait = (struct wait){{.step = run_wait}, mark};
  return &wait->work;
}

// This function and the next three need the lock.
static struct mark end_of(struct stream *stream) {
  return (struct mark){stream, stream->submitted};
}

static void append(struct stream *stream, struct work *work) {
  *(stream->first ? &stream->last->next : &stream->first) = work;
  stream->last = work;
  stream->submitted++;
  stream->queried = stream->awaited = false;
  stream->submitter = pthread_self();
}

// A wait counts if it is for the newest work, by the thread that could be queueing more instead.
static void count_wait(struct mark mark) {
  struct stream *stream = mark.stream;
  if (!stream || stream->awaited || mark.items < stream->submitted) return;
  if (!pthread_equal(stream->submitter, pthread_self())) return;
  stream->awaited = true;
  sim_counters.waits++;
}

// The default stream and the blocking streams wait for each other's earlier work.
static void add_implicit_waits(struct stream *stream) {
  struct stream *head = &default_streams[stream->resource.device];
  if (stream->blocking && head->first) append(stream, new_wait(end_of(head)));
  if (stream != head) return;
  for (struct stream *other = head->next; other; other = other->next) {
    if (other->blocking && other->first) append(head, new_wait(end_of(other)));
  }
}

static struct mark record(struct stream *stream) {
  pthread_mutex_lock(&lock);
  add_implicit_waits(stream);
  struct mark mark = end_of(stream);
  pthread_mutex_unlock(&lock);
  return mark;
}

struct mark sim_enqueue(struct stream *stream, struct work *work) {
  pthread_mutex_lock(&lock);
  add_implicit_waits(stream);
  append(stream, work);
  struct mark mark = end_of(stream);
  pthread_mutex_unlock(&lock);
  return mark;
}

void sim_enqueue_wait(struct stream *stream, struct mark mark) {
  if (mark.stream && mark.stream != stream) sim_enqueue(stream, new_wait(mark));
}

void sim_pause(void) { usleep(50); }

void sim_wait(struct mark mark) {
  pthread_mutex_lock(&lock);
  count_wait(mark);
  pthread_mutex_unlock(&lock);
  while (!advance(mark)) sim_pause();
}

void sim_wait_for_device(int device) {
  int count = 0;
  pthread_mutex_lock(&lock);
  for (struct stream *s = &default_streams[device]; s; s = s->next) count++;
  struct mark marks[count], *mark = marks;
  for (struct stream *s = &default_streams[device]; s; s = s->next) *mark++ = end_of(s);
  pthread_mutex_unlock(&lock);
  // Streams take turns, because a peer may need a later one's collective first.
  for (;; sim_pause()) {
    int reached = 0;
    for (int i = 0; i < count; i++) reached += advance(marks[i]);
    if (reached == count) return;
  }
}

void sim_implicit_sync(void) {
  sim_counters.allocations++;
  if (!sim_has_fault(sim_current_device(), SYNC_PROCESS)) return;
  for (int device = 0; device < MAX_DEVICES; device++) sim_wait_for_device(device);
}

int sim_resolve_stream(const char *caller, struct stream **stream) {
  if (*stream) return sim_check(caller, *stream, STREAM);
  TRY(sim_require_context(caller));
  *stream = &default_streams[sim_current_device()];
  return SUCCESS;
}

API int cuCtxSynchronize(void) {
  TRY(sim_require_context(__func__));
  sim_wait_for_device(sim_current_device());
  return SUCCESS;
}

API int cuStreamCreate(struct stream **result, unsigned flags) {
  TRY(sim_require_context(__func__));
  struct stream *stream = *result = sim_create(STREAM, sizeof *stream);
  stream->blocking = !(flags & NON_BLOCKING);
  pthread_mutex_lock(&lock);
  stream->next = default_streams[stream->resource.device].next;
  default_streams[stream->resource.device].next = stream;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

// A stream with work left stays on its device's list, so that the work still happens.
API int cuStreamDestroy_v2(struct stream *stream) {
  TRY(sim_check(__func__, stream, STREAM));
  TRY(sim_destroy(__func__, stream));
  pthread_mutex_lock(&lock);
  struct stream *before = &default_streams[stream->resource.device];
  while (before->next != stream) before = before->next;
  if (!stream->first) before->next = stream->next;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

// The first query after new work does nothing, so a caller that does not poll is caught.
API int cuStreamQuery(struct stream *stream) {
  TRY(sim_resolve_stream(__func__, &stream));
  pthread_mutex_lock(&lock);
  struct mark end = end_of(stream);
  bool too_soon = stream->first && !stream->queried;
  stream->queried = true;
  count_wait(end);
  pthread_mutex_unlock(&lock);
  return !too_soon && advance(end) ? SUCCESS : NOT_READY;
}

API int cuStreamSynchronize(struct stream *stream) {
  TRY(sim_resolve_stream(__func__, &stream));
  sim_wait(record(stream));
  return SUCCESS;
}

API int cuEventCreate(struct event **event, unsigned flags) {
  (void)flags;
  TRY(sim_require_context(__func__));
  *event = sim_create(EVENT, sizeof **event);
  return SUCCESS;
}

API int cuEventDestroy_v2(struct event *event) {
  TRY(sim_check(__func__, event, EVENT));
  return sim_destroy(__func__, event);
}

API int cuEventRecord(struct event *event, struct stream *stream) {
  TRY(sim_check(__func__, event, EVENT));
  TRY(sim_resolve_stream(__func__, &stream));
  struct mark mark = record(stream);
  pthread_mutex_lock(&lock);
  event->mark = mark;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

static struct mark mark_of(struct event *event, bool polled) {
  pthread_mutex_lock(&lock);
  struct mark mark = event->mark;
  if (polled && mark.stream && mark.stream->finished < mark.items) count_wait(mark);
  pthread_mutex_unlock(&lock);
  return mark;
}

API int cuEventQuery(struct event *event) {
  TRY(sim_check(__func__, event, EVENT));
  return advance(mark_of(event, true)) ? SUCCESS : NOT_READY;
}

API int cuEventSynchronize(struct event *event) {
  TRY(sim_check(__func__, event, EVENT));
  sim_wait(mark_of(event, false));
  return SUCCESS;
}

API int cuStreamWaitEvent(struct stream *stream, struct event *event, unsigned flags) {
  (void)flags;
  TRY(sim_check(__func__, event, EVENT));
  TRY(sim_resolve_stream(__func__, &stream));
  sim_enqueue_wait(stream, mark_of(event, false));
  return SUCCESS;
}
