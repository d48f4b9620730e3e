package io.gradring.cli;

/** What every estimator is told alike. 0 workers lets it choose, and an empty folder is none. */
record Placement(int workers, String checkpointFolder, int checkpointInterval) {}
