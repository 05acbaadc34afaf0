"""Compiled loops that reshape trees.

They share these arrays:

- `bins`, (features, rows) uint8. Bin 0 holds missing values.
- A tree, whose parents come before their children: `left`, the left child or -1 at a leaf, with the
  right child next to it; `feature`; `goes_right`, (nodes, 256); and `value`, (nodes, width).
- `order`, the rows grouped by node, and `spans`, (nodes, 2), where each node's start and stop.
- `stats`, (rows, 2, width), two statistics of each row, as `order` lists them.

`width` is the number of values in a leaf: 1, or the classes padded to whole lanes. A kernel's
`wide` is None for a width of 1, and the width otherwise, so that numba compiles just the one case.

A first run waits for the compiler, and numba compiles a kernel again inside each kernel that calls
it. So these allocate nothing, seldom call each other, and leave the walk down a tree to Python.
"""
