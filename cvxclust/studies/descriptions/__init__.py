"""What given groups are like: their metrics, their maps, and the questions that separate them."""
