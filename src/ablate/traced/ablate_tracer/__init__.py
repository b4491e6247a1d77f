"""Turns PyTorch modules and functions into ablate's graph files. The program carries these files as text."""
