# Stochastic gradient descent.
