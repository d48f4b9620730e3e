package io.gradring.spark.driver;

import io.gradring.spark.slots.RunQueue;
import io.gradring.spark.slots.TaskSlots;

/**
 * What an attempt was admitted to.
 *
 * @param minWorkers the fewest workers that another attempt may have
 */
record Reservation(TaskSlots slots, RunQueue.Place place, int minWorkers) {}
