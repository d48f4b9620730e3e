/** Internal. The NCCL backend: tensors, collectives and arithmetic on one GPU for each rank. */
@NullMarked
package io.gradring.nccl;

import org.jspecify.annotations.NullMarked;
