/** The backend whose collectives are NCCL's. */
@NullMarked
package io.gradring.backend.nccl;

import org.jspecify.annotations.NullMarked;
