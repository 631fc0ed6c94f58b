# Nesterov's method.
