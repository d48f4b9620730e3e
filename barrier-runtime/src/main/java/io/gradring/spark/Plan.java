package io.gradring.spark;

import io.gradring.Backend;
import io.gradring.transport.Secret;
import java.io.Serializable;

/** What every task of one attempt is told. {@code endpoint} is unique to the attempt. */
record Plan(String endpoint, Secret secret, int workers, Backend backend, Settings settings)
    implements Serializable {}
