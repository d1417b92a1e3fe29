"""Scripts that measure time, memory or accuracy, most of them beside a peer."""
