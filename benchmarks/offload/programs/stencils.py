"""Grids whose cells are updated from their neighbours."""

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program


def _rod(rng, n, steps):
    return rng.random(n), steps


@program(_rod, tiny=(37, 3), small=(4099, 10), large=(2_000_003, 5))
def jacobi_1d(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])


def _plate(rng, rows, columns, steps):
    u, heat = rng.random((2, rows, columns), np.float32)
    return u, heat, steps


@program(_plate, tiny=(9, 13, 3), small=(61, 67, 5), large=(1021, 1031, 5))
def jacobi_2d(u, heat, steps):
    new = u.copy()
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        new[1:-1, 1:-1] = 0.25 * (around + heat[1:-1, 1:-1])
        u, new = new, u
    return xp.abs(u - new).max()


def _block(rng, layers, rows, columns, steps):
    return rng.random((layers, rows, columns)), 0.11, steps


@program(_block, tiny=(5, 7, 9, 2), small=(15, 17, 19, 3), large=(101, 103, 107, 2))
def heat_3d(t, rate, steps):
    inner = t[1:-1, 1:-1, 1:-1]
    for _ in range(steps):
        along_z = t[2:, 1:-1, 1:-1] - 2 * inner + t[:-2, 1:-1, 1:-1]
        along_y = t[1:-1, 2:, 1:-1] - 2 * inner + t[1:-1, :-2, 1:-1]
        along_x = t[1:-1, 1:-1, 2:] - 2 * inner + t[1:-1, 1:-1, :-2]
        inner += rate * (along_z + along_y + along_x)


def _fields(rng, rows, columns, steps):
    ez = rng.random((rows, columns), np.float32)
    hx, hy = np.zeros((rows, columns - 1), np.float32), np.zeros((rows - 1, columns), np.float32)
    return ez, hx, hy, np.sin(np.arange(1, steps + 1, dtype=np.float32)), 0.45


@program(_fields, tiny=(9, 11, 3), small=(59, 71, 5), large=(1009, 1033, 3))
def fdtd(ez, hx, hy, pulse, courant):
    """Maxwell's equations on a staggered grid, with a source at the centre."""
    rows, columns = ez.shape
    for step in range(len(pulse)):
        hx -= courant * (ez[:, 1:] - ez[:, :-1])
        hy += courant * (ez[1:] - ez[:-1])
        curl = (hy[1:, 1:-1] - hy[:-1, 1:-1]) - (hx[1:-1, 1:] - hx[1:-1, :-1])
        ez[1:-1, 1:-1] += courant * curl
        ez[rows // 2, columns // 2] += pulse[step]


def _atmosphere(rng, levels, rows, columns):
    return rng.random((levels, rows, columns)), 0.05 * rng.random((levels, 1, 1))


@program(_atmosphere, tiny=(3, 9, 11), small=(7, 23, 29), large=(31, 181, 191))
def horizontal_diffusion(q, strength):
    """Of the fourth order, without the fluxes that would steepen a slope."""
    around = q[:, 2:, 1:-1] + q[:, :-2, 1:-1] + q[:, 1:-1, 2:] + q[:, 1:-1, :-2]
    curvature = around - 4 * q[:, 1:-1, 1:-1]
    east = curvature[:, 1:-1, 1:] - curvature[:, 1:-1, :-1]
    east = xp.where(east * (q[:, 2:-2, 2:-1] - q[:, 2:-2, 1:-2]) < 0, east, 0.0)
    north = curvature[:, 1:, 1:-1] - curvature[:, :-1, 1:-1]
    north = xp.where(north * (q[:, 2:-1, 2:-2] - q[:, 1:-2, 2:-2]) < 0, north, 0.0)
    outflow = east[:, :, 1:] - east[:, :, :-1] + north[:, 1:] - north[:, :-1]
    return q[:, 2:-2, 2:-2] - strength * outflow


def _cavity(rng, rows, columns, steps, sweeps):
    stream, vorticity = 0.01 * rng.random((2, rows, columns))
    return stream, vorticity, 0.1, 0.01, 0.05, steps, sweeps


def _neighbours(f):
    return f[2:, 1:-1] + f[:-2, 1:-1] + f[1:-1, 2:] + f[1:-1, :-2]


def _gradient(f, h):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h), (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def _set_walls(stream, vorticity, h):
    vorticity[0, :] = -2 * stream[1, :] / h**2
    vorticity[-1, :] = -2 * stream[-2, :] / h**2 - 2 / h
    vorticity[:, 0] = -2 * stream[:, 1] / h**2
    vorticity[:, -1] = -2 * stream[:, -2] / h**2


@program(_cavity, tiny=(9, 11, 2, 2), small=(61, 67, 2, 3), large=(1003, 1013, 1, 2))
def cavity_flow(stream, vorticity, h, dt, viscosity, steps, sweeps):
    """A box of fluid under a moving lid, by its stream function and vorticity."""
    for _ in range(steps):
        for _ in range(sweeps):
            stream[1:-1, 1:-1] = (_neighbours(stream) + h * h * vorticity[1:-1, 1:-1]) / 4
        _set_walls(stream, vorticity, h)
        stream_x, stream_y = _gradient(stream, h)
        vorticity_x, vorticity_y = _gradient(vorticity, h)
        carried = stream_y * vorticity_x - stream_x * vorticity_y
        spread = (_neighbours(vorticity) - 4 * vorticity[1:-1, 1:-1]) / h**2
        vorticity[1:-1, 1:-1] += dt * (viscosity * spread - carried)


def _picture(rng, rows, columns):
    return rng.random((rows, columns), np.float32), 0.3


@program(_picture, tiny=(7, 9), small=(29, 37), large=(101, 103))
def recursive_filter(picture, decay):
    """An exponential blur: one sweep down the rows, then two across the columns."""
    out = (1 - decay) * picture
    rows, columns = out.shape
    for i in range(1, rows):
        out[i] += decay * out[i - 1]
    for j in range(1, columns):
        out[:, j] = (1 - decay) * out[:, j] + decay * out[:, j - 1]
    for j in range(columns - 2, -1, -1):
        out[:, j] = (1 - decay) * out[:, j] + decay * out[:, j + 1]
    return out


def _grid(rng, rows, columns, sweeps):
    return rng.random((rows, columns)), sweeps


@program(_grid, style="serial", tiny=(6, 7, 2), small=(43, 47, 2), large=(251, 257, 2))
def gauss_seidel(u, sweeps):
    rows, columns = u.shape
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4


def _red_black_in_numpy(u, sweeps):
    colours = np.add.outer(*(np.arange(n - 2) for n in u.shape)) % 2
    for colour in [0, 1] * sweeps:
        np.copyto(u[1:-1, 1:-1], _neighbours(u) / 4, where=colours == colour)


@program(
    _grid,
    style="prange",
    in_numpy=_red_black_in_numpy,
    tiny=(6, 7, 2),
    small=(61, 67, 3),
    large=(1021, 1031, 3),
)
def red_black(u, sweeps):
    """Gauss-Seidel on the squares of one colour of a chessboard, then on the others."""
    rows, columns = u.shape
    for sweep in range(2 * sweeps):
        for i in prange(1, rows - 1):
            for j in range(1 + (i + 1 + sweep) % 2, columns - 1, 2):
                u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4


def _two_pictures(rng, rows, columns):
    return rng.random((rows, columns), np.float32), np.zeros((rows, columns), np.float32)


def _sharpen_in_numpy(picture, out):
    out[1:-1, 1:-1] = 3 * picture[1:-1, 1:-1] - 0.5 * _neighbours(picture)


@program(
    _two_pictures,
    style="prange",
    in_numpy=_sharpen_in_numpy,
    tiny=(7, 9),
    small=(61, 67),
    large=(2039, 2053),
)
def sharpen(picture, out):
    rows, columns = picture.shape
    for i in prange(1, rows - 1):
        for j in prange(1, columns - 1):
            around = picture[i - 1, j] + picture[i + 1, j] + picture[i, j - 1] + picture[i, j + 1]
            out[i, j] = 3 * picture[i, j] - 0.5 * around
