package io.gradring.cli.io.table;

/** A line that is not blank, with the further lines that a quoted field spans. */
record TextRecord(Place place, String text) {}
