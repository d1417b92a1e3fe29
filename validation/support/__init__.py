"""Models, judges, peers and the stopwatch, shared by the scripts and the tests."""
