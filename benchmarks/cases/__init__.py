"""The benchmark's kernels, one file each, as a user first writes them and at prime sizes.

numba_ext compiles a kernel as it stands, with default options. The peers get translations of it.
The OpenCL C has the same statements, and is translated into CUDA C for a card.
"""

import importlib

from benchmarks.case import Case

_NAMES = """
    triad black_scholes grayscale mandelbrot transpose fortran_order
    convolution fir stencil laplacian life
    pairwise pairwise_swapped kmeans nearest_centre knn nbody
    matvec softmax matmul min_plus tiled_matmul
    reduction total few_bins group_sums histogram
    spmv ell bilinear binary_search
    ewma max_pool embedding_bag crc32 density
    running_sum gcd edit_distance halve small_products
    blend dft median bounce random_walk
    covariance find row_argmax digit_sum upscale
    column_scale hamming horner mirror in_polygon
    sobel springs layer_norm decimate spheres
    tridiagonal cross butterfly tone_curve block_match
    rotate lattice feature_maps triangular ranks
    deposit drawdown pack_signs box_blur forest
    erode autocorrelation newton channels_first mesh_areas
"""
CASES: dict[str, Case] = {
    name: importlib.import_module(f"{__name__}.{name}").CASE for name in _NAMES.split()
}
