/** The communicator: it checks and orders a rank's calls. */
@NullMarked
package io.gradring.comm;

import org.jspecify.annotations.NullMarked;
