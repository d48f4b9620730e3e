// Usage: delay_relay MICROSECONDS DEVICE NAMESPACE...
// A switch between network namespaces that holds every packet for a while, for kernels without
// netem. Each namespace has the TUN device already, and the nth one's IPv4 address ends in n.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define MAX_HOSTS 64
#define MAX_PACKETS 4096
#define HEADER sizeof(struct virtio_net_hdr)
#define LONGEST (HEADER + IP_MAXPACKET)

struct packet {
  int64_t due;
  size_t length;
  int host;
  char *bytes;
};

static struct pollfd devices[MAX_HOSTS];
static int hosts;

// The delay is constant, so packets leave in the order in which they came.
static struct packet held[MAX_PACKETS];
static size_t taken, delivered;

// A stack, so that the buffers in use are those in the cache.
static char *spare[MAX_PACKETS];
static int spares;

static void check(int succeeded, const char *what) {
  if (!succeeded) {
    perror(what);
    exit(1);
  }
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int attach(const char *device, const char *namespace) {
  char path[256];
  snprintf(path, sizeof path, "/run/netns/%s", namespace);
  int handle = open(path, O_RDONLY);
  check(handle >= 0 && setns(handle, CLONE_NEWNET) == 0, path);
  close(handle);
  int tun = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
  snprintf(request.ifr_name, sizeof request.ifr_name, "%s", device);
  check(tun >= 0 && ioctl(tun, TUNSETIFF, &request) == 0, "/dev/net/tun");
  // As with a network card, the processor computes no checksums.
  check(ioctl(tun, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) == 0, "offload");
  return tun;
}

// Returns whether there was a packet, and room for it.
static int take(int device, int64_t delay) {
  if (taken - delivered == MAX_PACKETS) return 0;
  char *bytes = spares > 0 ? spare[--spares] : malloc(LONGEST);
  check(bytes != NULL, "malloc");
  ssize_t length = read(device, bytes, LONGEST);
  struct iphdr header = {0};
  if (length >= (ssize_t)(HEADER + sizeof header)) memcpy(&header, bytes + HEADER, sizeof header);
  int host = (int)(ntohl(header.daddr) & 0xff) - 1;
  if (header.version == 4 && host >= 0 && host < hosts) {
    held[taken++ % MAX_PACKETS] = (struct packet){now() + delay, (size_t)length, host, bytes};
  } else {
    spare[spares++] = bytes;
  }
  return length > 0;
}

// Returns the nanoseconds until the next packet is due, or a second if there is none.
static int64_t deliver_due(void) {
  for (; delivered < taken; delivered++) {
    struct packet *next = &held[delivered % MAX_PACKETS];
    int64_t early = next->due - now();
    if (early > 0) return early;
    check(write(devices[next->host].fd, next->bytes, next->length) >= 0, "write");
    spare[spares++] = next->bytes;
  }
  return 1000000000;
}

int main(int count, char **arguments) {
  hosts = count - 3;
  if (hosts < 2 || hosts > MAX_HOSTS) {
    fputs("Usage: delay_relay MICROSECONDS DEVICE NAMESPACE...\n", stderr);
    return 2;
  }
  int64_t delay = atoll(arguments[1]) * 1000;
  for (int host = 0; host < hosts; host++) {
    devices[host] = (struct pollfd){attach(arguments[2], arguments[3 + host]), POLLIN, 0};
  }
  // A cable does not queue for a core behind the ranks.
  if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0) {
    perror("The delay may be longer than asked for: real-time priority");
  }
  for (pid_t parent = getppid(); getppid() == parent;) {
    int64_t wait = deliver_due();
    ppoll(devices, (nfds_t)hosts, &(struct timespec){wait / 1000000000, wait % 1000000000}, NULL);
    for (int host = 0; host < hosts; host++) {
      check(!(devices[host].revents & POLLERR), "poll");
      while ((devices[host].revents & POLLIN) && take(devices[host].fd, delay)) continue;
    }
  }
  return 0;
}
