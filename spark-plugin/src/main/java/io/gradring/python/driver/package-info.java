/** What the driver keeps for Python workers: their results, and PyTorch's store. */
@NullMarked
package io.gradring.python.driver;

import org.jspecify.annotations.NullMarked;
