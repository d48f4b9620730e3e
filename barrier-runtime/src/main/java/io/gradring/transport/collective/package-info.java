/** The collectives that only move bytes, which both backends use. */
@NullMarked
package io.gradring.transport.collective;

import org.jspecify.annotations.NullMarked;
