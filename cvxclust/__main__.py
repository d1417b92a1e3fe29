from cvxclust.cli import main

main()
