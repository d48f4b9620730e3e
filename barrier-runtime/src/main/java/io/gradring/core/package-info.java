/** Internal. What both backends share: argument checks, call signatures, deadlines and kernels. */
@NullMarked
package io.gradring.core;

import org.jspecify.annotations.NullMarked;
