"""The driver's side: it calls into the JVM, and starts runs."""
