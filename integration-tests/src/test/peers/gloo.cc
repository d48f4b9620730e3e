// Two ranks over TCP on loopback. Usage: gloo default|polling EMPTY_FOLDER [rewrite=N] BYTES...
// `polling` is the chunked ring on sockets that poll busily.
#include <gloo/allreduce.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/barrier_all_to_all.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sweep.h"

static int rank;
static bool polling;
static std::shared_ptr<gloo::rendezvous::Context> data, control;
static std::vector<float> values;
static std::unique_ptr<gloo::Algorithm> ring, polling_barrier;

template <typename T>
static void sum(const std::shared_ptr<gloo::Context> &context, T *elements, size_t count) {
  gloo::AllreduceOptions options(context);
  options.setOutput(elements, count);
  options.setReduceFunction(
      static_cast<void (*)(void *, const void *, const void *, size_t)>(gloo::sum<T>));
  gloo::allreduce(options);
}

static void prepare(size_t count) {
  // A ring is never destroyed: that would wait for a last message that no call sends.
  (void)ring.release();
  values.resize(count);
  rewritten = filled(values.data(), count, rank);
  if (polling) ring.reset(new gloo::AllreduceRingChunked<float>(data, {values.data()}, (int)count));
}

static void timed_call(size_t count) { polling ? ring->run() : sum(data, values.data(), count); }
static float first(void) { return values[0]; }

// The sockets of `control` wake their reader late, which would count against a ring that polls.
static void barrier(void) { polling ? polling_barrier->run() : (void)sum_over_ranks(0); }

static double sum_over_ranks(double mine) {
  sum(control, &mine, 1);
  return mine;
}

static std::shared_ptr<gloo::rendezvous::Context> join(const std::string &folder) {
  mkdir(folder.c_str(), 0700);
  gloo::rendezvous::FileStore store(folder);
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  auto context = std::make_shared<gloo::rendezvous::Context>(rank, 2);
  context->connectFullMesh(store, device);
  return context;
}

int main(int, char **arguments) {
  rank = fork() == 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(120);
  polling = std::string(arguments[1]) == "polling";
  data = join(std::string(arguments[2]) + "/data");
  control = join(std::string(arguments[2]) + "/control");
  if (polling) {
    data->getPair(1 - rank)->setSync(true, true);
    polling_barrier.reset(new gloo::BarrierAllToAll(data));
  }
  sweep(arguments + 3, rank, 2, 3);
  usleep(100000);
  _exit(0);
}
