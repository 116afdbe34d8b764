"""Timber (Calzavara, Cazzaro and Vettori), and the greedy search whose flips it reproduces."""
