"""The cache of compiled loops saves time, and its faults cost only time."""

import importlib.util

import pytest
from numba.core import caching

from cvxclust.base.linalg import jit

SOURCE = "from cvxclust.base.linalg.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def load(tmp_path):
    """A fresh import of a module with one loop."""
    (tmp_path / "loops.py").write_text(SOURCE)
    jit._announce.cache_clear()

    def twice():
        spec = importlib.util.spec_from_file_location("loops", tmp_path / "loops.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.twice

    return twice


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: content[:200] + bytes(len(content[200:900])) + content[900:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(load, suffix, damage, monkeypatch, tmp_path, caplog):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    assert load()(2) == 4
    assert caplog.text.count("Compiling") == 1
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    for hits in (0, 1):
        twice = load()
        assert twice(3) == 6
        assert sum(twice.stats.cache_hits.values()) == hits


def test_no_writable_folder(load, monkeypatch, caplog):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert load()(2) == 4
    assert "NUMBA_CACHE_DIR" in caplog.text
