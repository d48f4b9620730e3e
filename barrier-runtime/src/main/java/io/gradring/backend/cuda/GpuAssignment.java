package io.gradring.backend.cuda;

import io.gradring.backend.nccl.NcclEnvironment;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.Posix;
import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.cuda.CudaGpu;
import io.gradring.failure.RankFailure;
import io.gradring.transport.mesh.Rendezvous;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Picks a rank's GPU, and checks with all ranks that NCCL can start on their choices. */
public final class GpuAssignment {
  /** {@code place} is empty where NCCL has been told to let ranks share a GPU. */
  private record RankGpu(
      String place, String uuid, String wholeUuid, String ncclVersion, boolean connectsLazily) {}

  private GpuAssignment() {}

  /** Returns CUDA's ordinal. With no assignment, a host's ranks take its GPUs in turn. */
  static int ordinal(String assigned, int localRank) {
    int count = Cuda.deviceCount();
    if (assigned.isEmpty()) {
      return localRank % count;
    }
    int listed =
        Posix.environment("CUDA_VISIBLE_DEVICES")
            .map(visible -> List.of(visible.split(",", -1)).indexOf(assigned))
            .orElse(-1);
    return IntStream.range(0, count)
        .filter(
            ordinal ->
                listed >= 0
                    ? ordinal == listed
                    : assigned.equals(Integer.toString(ordinal))
                        || assigned.equalsIgnoreCase(CudaGpu.uuid(ordinal))
                        || assigned.equalsIgnoreCase(CudaGpu.wholeUuid(ordinal)))
        .findFirst()
        .orElseThrow(
            () ->
                RankFailure.primary(
                    "Spark assigned GPU '"
                        + assigned
                        + "', which is not among the "
                        + count
                        + " that CUDA sees. Check the discovery script and CUDA_VISIBLE_DEVICES"));
  }

  public static void checkWithAll(int ordinal, Nccl nccl, Rendezvous rendezvous) {
    // NCCL tells GPUs apart by what their MIG slices have in common.
    String whole = CudaGpu.wholeUuid(ordinal);
    boolean mayShare =
        Posix.environment("NCCL_MULTI_RANK_GPU_ENABLE").filter("1"::equals).isPresent();
    String place = mayShare ? "" : whole + Posix.environment("NCCL_HOSTID").orElse("");
    boolean lazy = nccl.isAtLeast(22) && !NcclEnvironment.connectsAtStart();
    List<RankGpu> all =
        rendezvous.exchange(
            new RankGpu(place, CudaGpu.uuid(ordinal), whole, nccl.version(), lazy), RankGpu.class);
    Map<String, Integer> holders = new HashMap<>();
    for (int rank = 0; rank < all.size(); rank++) {
      RankGpu gpu = all.get(rank);
      Integer other = gpu.place().isEmpty() ? null : holders.put(gpu.place(), rank);
      if (other != null && !all.get(other).uuid().equals(gpu.uuid())) {
        throw RankFailure.primary(
            "ranks %d and %d are on two MIG slices of %s".formatted(other, rank, gpu.wholeUuid())
                + ", which NCCL takes for one GPU and refuses. Give each rank a GPU of its own,"
                + " use fewer workers, or set spark.gradring.backend=host");
      }
      if (other != null) {
        throw RankFailure.primary(
            "ranks %d and %d are both on %s".formatted(other, rank, gpu.uuid())
                + ", and NCCL needs a GPU for each. Use fewer workers, or let Spark assign GPUs"
                + " with spark.task.resource.gpu.amount=1 and a discovery script that lists each"
                + " GPU once");
      }
      if (!gpu.ncclVersion().equals(all.get(0).ncclVersion())) {
        throw RankFailure.primary(
            "rank 0 has NCCL "
                + all.get(0).ncclVersion()
                + " but rank "
                + rank
                + " has "
                + gpu.ncclVersion()
                + ". Install one version everywhere, or name it in spark.gradring.nccl.library");
      }
      if (gpu.connectsLazily() != all.get(0).connectsLazily()) {
        throw RankFailure.primary(
            "NCCL_RUNTIME_CONNECT is 0 for only one of ranks 0 and "
                + rank
                + ", so NCCL would never start. An executor keeps the value of its first run. Set"
                + " spark.executorEnv.NCCL_RUNTIME_CONNECT when the application starts");
      }
    }
  }
}
