"""From comparisons to each user's ratings. Start at ``study``."""
