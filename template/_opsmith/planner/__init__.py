"""Turns a gather's or a scatter's kernel.h into tiled kernels, at build time. See plan.py."""
