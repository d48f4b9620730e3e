package io.gradring.spark.ui;

import io.gradring.Backend;

/**
 * What is known of a run as it starts.
 *
 * @param id counts the runs of this JVM from 1
 * @param reason why it has that backend
 * @param stepName what its progress counts, such as "epoch"
 */
public record RunDescription(
    long id, String name, Backend backend, String reason, int workers, String stepName) {}
