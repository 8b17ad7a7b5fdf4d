"""Runs every example. Each compares its own result with NumPy's and raises if they differ."""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"
TESTED_APART = {"literal_sum", "mandelbrot", "dask_chunks"}


def run_here(name):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def run_in_new_process(name):
    # subprocess would fork, which warns once the driver has started its threads.
    command = [sys.executable, str(EXAMPLES / f"{name}.py")]
    _, status = os.waitpid(os.posix_spawn(sys.executable, command, os.environ), 0)
    return os.waitstatus_to_exitcode(status)


@pytest.mark.parametrize("name", sorted({p.stem for p in EXAMPLES.glob("*.py")} - TESTED_APART))
def test_example_matches_numpy(name, capsys):
    run_here(name)
    assert "matches NumPy" in capsys.readouterr().out


def test_literal_sum_prints_its_result_and_nothing_else(capfd):
    status = run_in_new_process("literal_sum")
    assert (status, *capfd.readouterr()) == (0, "Result: 11.0\n", "")


@pytest.mark.parametrize("arguments, name", [([], "mandelbrot.png"), (["set.png"], "set.png")])
def test_mandelbrot_draws_a_png(arguments, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["mandelbrot.py", *arguments])
    run_here("mandelbrot")
    with Image.open(tmp_path / name) as image:
        assert (image.format, image.size) == ("PNG", (800, 600))
        assert image.getpixel((550, 300)) == (0, 0, 0)  # The origin is in the set.
        assert len(image.getcolors()) > 50


def test_dask_example_runs_as_a_script(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("NUMBA_EXT_CACHE_DIR", str(tmp_path))
    status = run_in_new_process("dask_chunks")
    out, err = capfd.readouterr()
    assert status == 0, err
    assert "matches NumPy" in out


def test_dask_workers_share_one_disk_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_EXT_CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(EXAMPLES)  # The workers inherit both.
    import dask.array as da
    import dask_chunks
    from dask.distributed import Client

    def disk_hits_and_signatures():
        from dask_chunks import polynomial

        return polynomial.cache_info().disk_hits, len(polynomial.signatures)

    coefficients = (1.5, -2.0, 0.25)
    x = np.linspace(-1, 1, 4000, dtype=np.float32)
    with dask_chunks.local_cluster() as cluster, Client(cluster) as client:
        workers = list(client.nthreads())
        # One worker after the other, so that the second finds what the first has compiled.
        for worker, half in zip(workers, np.split(x, 2), strict=True):
            y = dask_chunks.evaluate(da.from_array(half, chunks=500), coefficients)
            result = client.compute(y, workers=[worker], allow_other_workers=False).result()
            np.testing.assert_allclose(result, np.polyval(coefficients, half), atol=1e-5)
        counts = client.run(disk_hits_and_signatures)

    assert [counts[worker] for worker in workers] == [(0, 1), (1, 1)]
    assert any(path.is_file() for path in tmp_path.rglob("*"))
