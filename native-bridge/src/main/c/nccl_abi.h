// What the bridge must know of nccl.h. A test holds it against the real header.
#pragma once

#include <limits.h>
#include <stddef.h>

#define NCCL_UINT8 1

struct nccl_unique_id {
  char bytes[128];
};

// The layout of NCCL 2.18. Any release copies no more than it knows, and defaults the rest.
struct nccl_config {
  size_t size;
  unsigned magic;
  unsigned version;
  int blocking;
  int cga_cluster_size;
  int min_ctas;
  int max_ctas;
  const char *net_name;
  int split_share;
};

static inline struct nccl_config nccl_config(int blocking) {
  const int unset = INT_MIN;
  return (struct nccl_config){
      sizeof(struct nccl_config), 0xcafebeef, 21800, blocking, unset, unset, unset, NULL, unset};
}
