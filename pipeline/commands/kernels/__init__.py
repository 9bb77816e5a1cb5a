"""`kernels`: compare what the compiler made of each GPU kernel. Nothing is run, so no GPU is needed."""
