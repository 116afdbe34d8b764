"""LeafKernel: a local search along the gradient of a forest's votes. Start at `attack`."""
