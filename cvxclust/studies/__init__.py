"""From a study to what it shows: groups, rankings and metrics. Import from the modules."""
