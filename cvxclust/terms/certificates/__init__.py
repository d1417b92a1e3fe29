"""What judges an answer: feasibility, the lower bound, and rays. Nothing here sees a solver."""
