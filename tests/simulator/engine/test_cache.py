import numba
import pytest

from simulator.engine.jit import compiler

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def triple(x):
    return 3 * x


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Builds `triple` with its cache in tmp_path, checks it, and says whether it had to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def build():
        (built,) = compiler.build({triple: (numba.int64,)}, "a test")
        assert built.call(14) == 42
        return not built.pointer.stats.cache_hits

    return build


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"\x7fELF", b"\0\0\0\0") + b"\0",
    ],
)
def test_a_damaged_file_is_compiled_again_and_mended(compiles, tmp_path, damage):
    assert [compiles(), compiles()] == [True, False]
    (file,) = (path for path in tmp_path.rglob("*") if path.is_file())
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_file_that_can_be_neither_read_nor_replaced_costs_only_time(compiles, tmp_path):
    compiles()
    (file,) = tmp_path.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert [compiles(), compiles()] == [True, True]
    assert list(file.parent.iterdir()) == [file]
