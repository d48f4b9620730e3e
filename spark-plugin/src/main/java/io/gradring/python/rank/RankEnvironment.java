package io.gradring.python.rank;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a Python process needs to know of its task.
 *
 * @param jvm the executor's process
 * @param thread the task's, as Linux numbers it. Python takes its CPUs
 * @param gpu the index or UUID that Spark gave the task, empty if ranks take the host's GPUs in
 *     turn, or null for a run without GPUs
 * @param timeoutMillis the deadline of a call, for the waits that Python makes itself
 * @param dataMemory the setting of that name, or 0
 * @param refusalOfPlaintext why this run may not use NCCL or Gloo, or null if it may
 */
public record RankEnvironment(
    long jvm,
    int thread,
    @Nullable String gpu,
    long timeoutMillis,
    long dataMemory,
    boolean encryptsFiles,
    @Nullable String refusalOfPlaintext,
    Map<String, String> variables) {}
