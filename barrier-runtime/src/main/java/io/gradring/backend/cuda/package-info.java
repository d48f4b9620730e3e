/** Finds NVIDIA's libraries and a rank's GPU, and starts NCCL on them. */
@NullMarked
package io.gradring.backend.cuda;

import org.jspecify.annotations.NullMarked;
