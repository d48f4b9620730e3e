/** Keeps a rank's threads, and so its memory, on one NUMA node. */
@NullMarked
package io.gradring.affinity;

import org.jspecify.annotations.NullMarked;
