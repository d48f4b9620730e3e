/** The GPU runtime on AMD's HIP, hipRTC and hipBLAS. */
@NullMarked
package io.gradring.bridge.hip;

import org.jspecify.annotations.NullMarked;
