"""The cache stays under its size, and keeps what was used last."""

import os

import pytest
from ringprint.base.errors import BadInput
from ringprint.build.cache import KERNEL_KEY, cached, key_of, stored


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RINGPRINT_CACHE", str(tmp_path))
    monkeypatch.setenv("RINGPRINT_CACHE_SIZE", "256K")
    return tmp_path


def test_the_least_recently_used_go(cache):
    def entries():
        return [file for file in cache.glob("??/*") if file.name != KERNEL_KEY]

    cached(KERNEL_KEY, lambda: b"kernel")
    cached(key_of("often"), lambda: b"often")
    (cache / "ab").mkdir(exist_ok=True)
    (cache / "ab" / "notes").write_text("the user's")
    for number in range(40):
        for file in cache.glob("??/*"):  # an hour passes
            os.utime(file, (0, file.stat().st_mtime - 3600))
        assert stored(key_of("often"))
        cached(key_of(str(number)), lambda: bytes(12_000))
        assert sum(file.stat().st_size for file in entries()) <= 256 << 10
    kept = [number for number in range(40) if stored(key_of(str(number)))]
    assert 15 < len(kept) < 22
    assert kept == list(range(40))[-len(kept) :]
    assert stored(KERNEL_KEY)
    assert (cache / "ab" / "notes").exists()


def test_a_warm_cache_is_only_read(cache):
    cached(key_of("one"), lambda: b"one")
    before = {file: file.stat().st_mtime_ns for file in cache.rglob("*")}
    assert cached(key_of("one"), bytes) == b"one"
    assert {file: file.stat().st_mtime_ns for file in cache.rglob("*")} == before


def test_a_size_that_is_none_is_refused(cache, monkeypatch):
    monkeypatch.setenv("RINGPRINT_CACHE_SIZE", "lots")
    with pytest.raises(BadInput, match="RINGPRINT_CACHE_SIZE is 'lots'"):
        cached(key_of("one"), bytes)
