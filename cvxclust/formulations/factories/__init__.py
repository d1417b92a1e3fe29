"""From users' data to models: a module a formulation, with its automatic settings."""
