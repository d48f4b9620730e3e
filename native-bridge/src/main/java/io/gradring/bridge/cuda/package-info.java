/** The GPU runtime on NVIDIA's driver and cuBLAS. */
@NullMarked
package io.gradring.bridge.cuda;

import org.jspecify.annotations.NullMarked;
