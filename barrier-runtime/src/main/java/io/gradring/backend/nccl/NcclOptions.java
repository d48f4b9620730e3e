package io.gradring.backend.nccl;

import io.gradring.failure.Timeout;
import java.util.Map;

/**
 * How one rank uses its GPU. An empty text means that nothing was chosen.
 *
 * @param assignedGpu the index or UUID that Spark gave the task
 * @param python the application's interpreter, whose environment may hold the libraries
 * @param blockingLaunch whether collectives may go through a blocking duplicate of the communicator
 */
public record NcclOptions(
    String assignedGpu,
    String ncclLibrary,
    String cublasLibrary,
    String python,
    Map<String, String> environment,
    boolean blockingLaunch,
    Timeout startTimeout,
    Timeout callTimeout) {}
