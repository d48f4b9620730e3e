package io.gradring.nccl;

import io.gradring.core.Limit;
import java.util.Map;

/**
 * How one rank uses its GPU. An empty text means that nothing was chosen.
 *
 * @param assignedGpu the index or UUID that Spark gave the task
 * @param python the application's interpreter, whose environment may hold the libraries
 * @param blockingLaunch whether collectives may go through a blocking twin of the communicator
 */
public record NcclOptions(
    String assignedGpu,
    String ncclLibrary,
    String cublasLibrary,
    String python,
    Map<String, String> environment,
    boolean blockingLaunch,
    Limit startLimit,
    Limit callLimit) {}
