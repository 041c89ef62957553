"""NumPy models: the bit-exact learner, and a floating-point reference for each rule."""
