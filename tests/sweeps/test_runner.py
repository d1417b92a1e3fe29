import json
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.sweeps import cell_seed, grid, read_results, recovery, sweep
from cvxclust.sweeps.cells import parse_axis
from cvxclust.sweeps.store import open_store

SAMPLE = Path(__file__).parent / "sweep-v1.sqlite"
SMALL = grid(trial=range(3), rate=[0.3, 0.9], people=30, questions=40, method="ceiling")


def square(cell):
    return {"square": np.int64(cell["x"]) ** 2}


def test_the_first_axis_of_a_grid_is_the_slowest():
    cells = grid(trial=range(2), x=[5, 6], name="fixed")
    assert [tuple(cell.values()) for cell in cells] == [
        (0, 5, "fixed"),
        (0, 6, "fixed"),
        (1, 5, "fixed"),
        (1, 6, "fixed"),
    ]


def test_a_seed_belongs_to_the_settings_however_they_are_written():
    seed = cell_seed({"rate": 0.3, "people": 10})
    assert seed == cell_seed({"people": np.float64(10), "rate": 0.1 + 0.2})
    assert seed != cell_seed({"rate": 0.3, "people": 11})
    assert seed == 3995449568068309518  # Stored sweeps rely on this never changing.


def test_axes_are_lists_and_ranges():
    assert parse_axis("r", "0.05:1:0.05") == [k / 20 for k in range(1, 21)]
    assert parse_axis("r", "10, 20:40:15,10") == [10, 20, 35]


@pytest.mark.parametrize("text", ["", "a", "0:1", "1:0:0.1", "0:1:0", "nan", "0.1;0.2"])
def test_a_malformed_axis_is_named(text):
    with pytest.raises(InputError, match="--rate"):
        parse_axis("--rate", text)


def test_a_huge_grid_is_refused():
    with pytest.raises(TooLargeError):
        parse_axis("--rate", "0:1:1e-300")
    with pytest.raises(TooLargeError, match="1,000,000,000,000"):
        grid(a=range(10**12))


def test_a_failure_keeps_the_finished_cells_and_a_rerun_does_only_the_rest(tmp_path):
    ran, broken = [], {3}

    def fragile(cell):
        if cell["x"] in broken:
            raise RuntimeError("out of luck")
        ran.append(cell["x"])
        return square(cell)

    with pytest.raises(RuntimeError):
        sweep(fragile, grid(x=range(5)), tmp_path / "store", workers=1)
    broken.clear()
    shown = []
    results = sweep(
        fragile,
        grid(x=range(6)),
        tmp_path / "store",
        workers=1,
        progress=lambda *n: shown.append(n),
    )
    assert ran == [0, 1, 2, 3, 4, 5]
    assert shown == [(3, 6), (4, 6), (5, 6), (6, 6)]
    assert results["square"].tolist() == [0, 1, 4, 9, 16, 25]


KILLED = """
import sys, time
from pathlib import Path
from cvxclust.sweeps import grid, sweep

folder, workers = Path(sys.argv[1]), int(sys.argv[2])

def logged(cell):
    while cell["x"] >= 5 and not (folder / "go").exists():
        time.sleep(0.01)
    with (folder / "log").open("a") as log:
        print(cell["x"], file=log)
    return {"double": 2 * cell["x"]}

def show(done, total):
    print(done, flush=True)

sweep(logged, grid(x=range(12)), folder / "store", workers=workers, progress=show)
"""


def test_a_killed_sweep_leaves_no_workers_and_resumes_with_nothing_lost_or_done_twice(tmp_path):
    command = [sys.executable, "-c", KILLED, str(tmp_path)]
    with subprocess.Popen(
        [*command, "2"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        assert b"5\n" in run.stdout
        workers = psutil.Process(run.pid).children()
        run.kill()
    deadline = time.monotonic() + 30
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) >= 2 and not any(map(alive, workers))
    assert sorted(read_results(tmp_path / "store")["x"]) == [0, 1, 2, 3, 4]

    (tmp_path / "go").touch()
    subprocess.run([*command, "1"], check=True, capture_output=True)
    assert Counter(map(int, (tmp_path / "log").read_text().split())) == Counter(range(12))
    assert sorted(read_results(tmp_path / "store")["double"]) == list(range(0, 24, 2))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_results_do_not_depend_on_the_workers_or_on_the_rest_of_the_grid():
    alone = sweep(recovery, SMALL, workers=1)
    assert alone["wrong"].nunique() > 2
    pd.testing.assert_frame_equal(sweep(recovery, SMALL, workers=2), alone)
    assert sweep(recovery, SMALL[4:5], workers=1)["wrong"].item() == alone["wrong"][4]


def test_a_dask_cluster_runs_the_cells_and_gives_the_same_results(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}

    def where(cell):
        return {**recovery(cell), "worker": distributed.get_worker().address}

    with distributed.LocalCluster(n_workers=0, processes=False, **loopback) as cluster:
        address = cluster.scheduler_address
        with monkeypatch.context() as patch, pytest.raises(InputError, match="has no workers"):
            patch.setattr("cvxclust.base.parallel._CONNECT_SECONDS", 1)
            sweep(where, SMALL, dask=address)
        cluster.scale(2)
        results = sweep(where, SMALL, tmp_path / "store", dask=address)
    assert results.pop("worker").str.startswith("tcp://127.0.0.1").all()
    pd.testing.assert_frame_equal(results, sweep(recovery, SMALL, workers=1))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    def refuse(*_, **__):
        raise OSError("timed out")

    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", refuse)
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler at tcp://mock:1"):
        sweep(square, grid(x=1), dask="tcp://mock:1")


def test_a_store_has_one_writer_and_one_experiment(tmp_path):
    store = tmp_path / "store"
    sweep(square, grid(x=2), store)
    with open_store(store, "square"):
        assert read_results(store)["square"].tolist() == [4]
        with pytest.raises(InputError, match="Another sweep"):
            sweep(square, grid(x=3), store)
    with pytest.raises(InputError, match="experiment 'square'"):
        sweep(recovery, SMALL, store)


@pytest.mark.parametrize("kind", ["text", "database"])
def test_somebody_else_s_file_is_left_whole(tmp_path, kind):
    store = tmp_path / "store"
    if kind == "text":
        store.write_text(json.dumps({"precious": list(range(100))}))
    else:
        with closing(sqlite3.connect(store)) as database:
            database.execute("CREATE TABLE precious (x)")
    before = store.read_bytes()
    with pytest.raises(InputError, match="store"):
        sweep(square, grid(x=1), store)
    assert store.read_bytes() == before


def test_a_version_1_store_opens_and_resumes(tmp_path):
    store = shutil.copy(SAMPLE, tmp_path)
    assert len(read_results(store)) == len(SMALL)
    shown = []
    stored = sweep(recovery, SMALL, store, progress=lambda *n: shown.append(n))
    assert shown == [(6, 6)]
    assert stored["wrong"].between(0, 0.5).all()


def test_a_newer_store_is_refused(tmp_path):
    store = shutil.copy(SAMPLE, tmp_path)
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        read_results(store)
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        sweep(recovery, SMALL, store)


@pytest.mark.parametrize("damage", ["'{'", "'[1]'", "3", "x'ff'", "cut", "zeros"])
def test_a_damaged_store_is_named(damage, tmp_path):
    path, cells = tmp_path / "sweep.sqlite", grid(a=range(300))
    sweep(dict, cells, path, workers=1)
    if damage in ("cut", "zeros"):
        whole = path.read_bytes()
        path.write_bytes(whole[:-4096] + bytes(4096 * (damage == "zeros")))
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(f"UPDATE results SET outcome = {damage}")
    for use in (read_results, lambda path: sweep(dict, cells, path, workers=1)):
        with pytest.raises(InputError, match="is damaged"):
            use(path)
