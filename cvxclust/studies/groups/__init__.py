"""From votes or triplets to groups of people. Start at ``clustering``."""
