from cvxclust.cli import start

start()
