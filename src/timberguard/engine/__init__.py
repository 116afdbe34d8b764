"""Numba kernels for growing trees and for scoring every single flip. Arrays in, arrays out."""
