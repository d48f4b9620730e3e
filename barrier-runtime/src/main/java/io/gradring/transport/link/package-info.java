/** The stream of signatures and bytes between two ranks, whatever carries it. */
@NullMarked
package io.gradring.transport.link;

import org.jspecify.annotations.NullMarked;
