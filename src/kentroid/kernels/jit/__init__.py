"""What the kernels are built with: the compiler glue, its cache, the vector type and the threads."""
