package io.gradring.bridge;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.backend.nccl.NcclCodes;
import io.gradring.testing.Command;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The nccl.h of an installed NCCL. */
record NcclHeader(String tool) {
  private static final String CUDA_HEADERS =
      """
      #include <stddef.h>
      typedef void *cudaStream_t, *cudaEvent_t;
      #define __CUDA_BF16_TYPES_EXIST__
      """;

  static Stream<NcclHeader> installed() {
    return Stream.of("2.7", "2.12", "2.14", "2.22", "newest")
        .map(name -> new NcclHeader("nccl-" + name));
  }

  Path prefix() {
    return Tools.path(tool);
  }

  String version() {
    return Manual.read(prefix().resolve("include/nccl.h"))
        .replaceAll(
            "(?s).*define NCCL_MAJOR (\\d+).*define NCCL_MINOR (\\d+).*define NCCL_PATCH (\\d+).*",
            "$1.$2.$3");
  }

  int minor() {
    return Integer.parseInt(version().split("\\.", -1)[1]);
  }

  void assertAgreesWithTheBridge(Path folder) throws IOException {
    StringBuilder source = new StringBuilder("#include <nccl.h>\n#include \"nccl_abi.h\"\n");
    for (DataType type : DataType.values()) {
      String name = type.name().charAt(0) + type.name().substring(1).toLowerCase(Locale.ROOT);
      source.append(same(type == DataType.BFLOAT16 ? 10 : 7, "nccl" + name, NcclCodes.of(type)));
    }
    source
        .append(same(7, "ncclSum", NcclCodes.of(Op.SUM)))
        .append(same(7, "ncclProd", NcclCodes.of(Op.PRODUCT)))
        .append(same(7, "ncclMax", NcclCodes.of(Op.MAX)))
        .append(same(7, "ncclMin", NcclCodes.of(Op.MIN)))
        .append(same(10, "ncclAvg", NcclCodes.of(Op.AVERAGE)))
        .append(same(7, "ncclUint8", "NCCL_UINT8"))
        .append(same(7, "ncclSuccess", Nccl.SUCCESS))
        .append(same(13, "ncclRemoteError", Nccl.REMOTE_ERROR))
        .append(same(14, "ncclInProgress", Nccl.IN_PROGRESS))
        .append(same(7, "sizeof(ncclUniqueId)", Nccl.UNIQUE_ID_BYTES))
        .append(same(7, "sizeof(struct nccl_unique_id)", Nccl.UNIQUE_ID_BYTES))
        .append(same(17, "NCCL_CONFIG_UNDEF_INT", "INT_MIN"))
        .append(sameField(14, "magic", "magic"))
        .append(sameField(14, "version", "version"))
        .append(sameField(14, "blocking", "blocking"))
        .append(sameField(17, "netName", "net_name"))
        .append(sameField(18, "splitShare", "split_share"));
    for (String header :
        List.of("cuda.h", "cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h")) {
      Files.writeString(folder.resolve(header), CUDA_HEADERS);
    }
    Command.run(
            "cc",
            "-fsyntax-only",
            "-I" + folder,
            "-I" + prefix().resolve("include"),
            "-I" + Project.path("native-bridge/src/main/c"),
            Files.writeString(folder.resolve("check.c"), source).toString())
        .output();
  }

  private String same(int sinceMinor, String theirs, Object ours) {
    return minor() < sinceMinor
        ? ""
        : "_Static_assert(%1$s == %2$s, \"%1$s\");\n".formatted(theirs, ours);
  }

  private String sameField(int sinceMinor, String theirs, String ours) {
    return same(
        sinceMinor,
        "offsetof(ncclConfig_t, " + theirs + ")",
        "offsetof(struct nccl_config, " + ours + ")");
  }
}
