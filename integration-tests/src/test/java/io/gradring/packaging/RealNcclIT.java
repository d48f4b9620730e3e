package io.gradring.packaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.Nccl;
import io.gradring.nccl.NcclCodes;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * NVIDIA's own library and header, with no GPU. GRADRING_REAL_NCCL names the folder above lib and
 * include.
 */
class RealNcclIT {
  private static final String PREFIX = System.getenv("GRADRING_REAL_NCCL");

  @TempDir Path folder;

  @BeforeEach
  void needsNccl() {
    Needs.bridge();
    Needs.that(PREFIX != null, "GRADRING_REAL_NCCL, a folder with NCCL's lib and include");
  }

  /** In a process of its own: this one has the simulated library under the same name. */
  public static void main(String[] arguments) {
    Nccl nccl = new Nccl(List.of(PREFIX + "/lib/libnccl.so.2"), "");
    byte[] id = nccl.uniqueId();
    System.out.println("version " + nccl.version() + " from " + nccl.path());
    System.out.println("ids differ: " + !Arrays.equals(id, nccl.uniqueId()));
    try (NativeBuffer handle = new NativeBuffer(Long.BYTES)) {
      System.out.println(
          "blocking: " + nccl.describe(nccl.initBlocking(handle.address(), 1, id, 0)));
      System.out.println(
          "non-blocking: " + nccl.describe(nccl.initNonBlocking(handle.address(), 1, id, 0)));
    }
    System.out.println("no communicator: " + nccl.describe(nccl.allReduce(0, 1, 7, 0, 0, 0)));
  }

  @Test
  void loadsMakesIdsAndFailsCleanlyWithNoGpu() throws IOException {
    String header = Files.readString(Path.of(PREFIX, "include/nccl.h"));
    String version =
        header.replaceAll(
            "(?s).*define NCCL_MAJOR (\\d+).*define NCCL_MINOR (\\d+).*define NCCL_PATCH (\\d+).*",
            "$1.$2.$3");
    String classes = Project.jar() + File.pathSeparator + Project.testClasses();
    // A JVM loads the C++ library as it starts, and conda's NCCL needs the newer one beside it.
    Map<String, String> environment =
        Map.of(
            "LD_LIBRARY_PATH",
            PREFIX + "/lib",
            "CUDA_VISIBLE_DEVICES",
            "",
            "NCCL_SOCKET_IFNAME",
            "lo",
            "NCCL_RAS_ENABLE",
            "0");
    assertThat(Command.run(Command.java(classes, RealNcclIT.class.getName()), environment).output())
        .contains(
            "version " + version + " from " + PREFIX,
            "ids differ: true",
            "\nblocking: unhandled cuda error",
            "non-blocking: unhandled cuda error",
            "no communicator: invalid argument");
  }

  @Test
  void ourNumbersAndLayoutsAreTheHeaders() throws IOException {
    StringBuilder source =
        new StringBuilder(
"""
#include <stddef.h>
#include <nccl.h>
#include "nccl_abi.h"
#define SAME(a, b) _Static_assert((a) == (b), #a);
""");
    Map<String, Object> pairs =
        new HashMap<>(
            Map.of(
                "ncclSuccess",
                Nccl.SUCCESS,
                "ncclInProgress",
                Nccl.IN_PROGRESS,
                "ncclRemoteError",
                Nccl.REMOTE_ERROR,
                "sizeof(ncclUniqueId)",
                Nccl.UNIQUE_ID_BYTES,
                "sizeof(struct nccl_unique_id)",
                Nccl.UNIQUE_ID_BYTES,
                "NCCL_UINT8",
                "ncclUint8",
                "NCCL_CONFIG_UNDEF_INT",
                "INT_MIN"));
    for (DataType type : DataType.values()) {
      pairs.put(
          "nccl" + type.name().charAt(0) + type.name().substring(1).toLowerCase(Locale.ROOT),
          NcclCodes.of(type));
    }
    Map.of(
            Op.SUM,
            "ncclSum",
            Op.PRODUCT,
            "ncclProd",
            Op.MAX,
            "ncclMax",
            Op.MIN,
            "ncclMin",
            Op.AVERAGE,
            "ncclAvg")
        .forEach((op, name) -> pairs.put(name, NcclCodes.of(op)));
    Map.of(
            "magic",
            "magic",
            "version",
            "version",
            "blocking",
            "blocking",
            "netName",
            "net_name",
            "splitShare",
            "split_share")
        .forEach(
            (theirs, ours) ->
                pairs.put(
                    "offsetof(ncclConfig_t, " + theirs + ")",
                    "offsetof(struct nccl_config, " + ours + ")"));
    pairs.forEach(
        (left, right) ->
            source.append("SAME(").append(left).append(", ").append(right).append(")\n"));
    Files.writeString(folder.resolve("check.c"), source);
    // All that nccl.h needs of the CUDA toolkit.
    for (String header :
        List.of("cuda.h", "cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h")) {
      Files.writeString(
          folder.resolve(header),
"""
#include <stddef.h>
typedef void *cudaStream_t, *cudaEvent_t;
#define __CUDA_BF16_TYPES_EXIST__
""");
    }
    Command.run(
            "cc",
            "-fsyntax-only",
            "-I" + folder,
            "-I" + PREFIX + "/include",
            "-I" + Project.path("native-bridge/src/main/c"),
            folder.resolve("check.c").toString())
        .output();
  }
}
