"""From a study to what it shows: ``groups``, their ``descriptions``, or a ``ranking``."""
