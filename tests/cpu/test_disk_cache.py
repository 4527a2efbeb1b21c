import errno
import os

import numpy as np
import pytest

from tests.cpu.oracle import build, check, random_array
from tf2hlo import xla
from tf2hlo.xla.cpu import autotune
from tf2hlo.xla.cpu.machine.target import supported_targets
from tf2hlo.xla.cpu.program import CompiledProgram
from tf2hlo.xla.host import disk_cache

RNG = np.random.default_rng(0)
X, W = random_array(RNG, (30, 40)), random_array(RNG, (40, 50))


def dense(scale=1.0):
    return build(lambda b, x: b.tanh(b.dot(x, b.constant(W)) * scale), [X])


def test_an_equal_module_is_loaded(disk_cache_folder):
    assert [check(dense(), [X]).from_disk for _ in range(2)] == [False, True]
    assert not check(dense(2), [X]).from_disk
    assert disk_cache_folder.stat().st_mode & 0o777 == 0o700


def test_each_target_has_its_own_entry(disk_cache_folder, monkeypatch):
    for name in supported_targets():
        monkeypatch.setenv("TF2HLO_CPU_TARGET", name)
        assert not check(dense(), [X]).from_disk


@pytest.mark.parametrize(
    "damage", [lambda d: d[: len(d) // 2], lambda d: d[:999] + d[:999:-1], lambda d: b""]
)
def test_a_damaged_entry_is_compiled_again(disk_cache_folder, damage):
    check(dense(), [X])
    (entry,) = disk_cache_folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [check(dense(), [X]).from_disk for _ in range(2)] == [False, True]


def test_no_changed_byte_gives_another_program(disk_cache_folder):
    check(dense(), [X])
    (entry,) = disk_cache_folder.iterdir()
    sound = entry.read_bytes()

    def contents():
        program = disk_cache.load(entry.name, CompiledProgram.read)
        return program and {**vars(program), "constants": list(map(bytes, program.constants))}

    want = contents()
    # The archive's own records are at both ends, and no checksum covers them.
    for place in [*range(60), *range(60, len(sound), 97), *range(len(sound) - 200, len(sound))]:
        for bits in (8, 14, 255):
            entry.write_bytes(sound[:place] + bytes([sound[place] ^ bits]) + sound[place + 1 :])
            assert contents() in (None, want)


def test_a_read_only_cache_is_still_read(disk_cache_folder, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    check(dense(), [X])
    for name in ("mkdir", "open", "link", "unlink", "utime"):  # Permissions do not stop root.
        monkeypatch.setattr(os, name, refuse)
    assert [check(dense(scale), [X]).from_disk for scale in (1.0, 2, 2)] == [True, False, False]


def test_a_folder_that_others_can_write_is_not_used(disk_cache_folder):
    check(dense(), [X])
    disk_cache_folder.chmod(0o777)
    assert not check(dense(), [X]).from_disk


def test_the_least_recently_used_entry_goes(disk_cache_folder, monkeypatch):
    check(dense(1.5), [X])
    (oldest,) = disk_cache_folder.iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(disk_cache, "MOST_BYTES", oldest.stat().st_size * 2.5)
    check(dense(2.5), [X])
    check(dense(3.5), [X])
    assert len(list(disk_cache_folder.iterdir())) == 2
    assert not oldest.exists()


def test_an_entry_above_the_limit_takes_no_others_place(disk_cache_folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 100)
    for key, size in {"a": 40, "b": 40, "huge": 101}.items():
        disk_cache.store(key, lambda file, size=size: file.write(bytes(size)))
    assert sorted(entry.name for entry in disk_cache_folder.iterdir()) == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(20, 1500, 100), (4, 900, 600), (70, 1200, 530), (70, 2500, 90)]
)
def test_every_candidate_of_the_autotuner_gives_the_same_bits(rows, depth, columns, monkeypatch):
    arrays = [random_array(RNG, (rows, depth)), random_array(RNG, (depth, columns))]
    (untuned,) = xla.compile(build(lambda b, x, w: b.dot(x, w), arrays))(*arrays)
    tried = []

    def compare_all(key, candidates, runner):
        for candidate in candidates:
            np.testing.assert_array_equal(*(runner(c)() for c in (candidate, {})))
            tried.append(candidate)
        return candidates[-1]

    monkeypatch.setenv("TF2HLO_AUTOTUNE", "1")
    monkeypatch.setattr(autotune, "fastest", compare_all)
    (tuned,) = xla.compile(build(lambda b, x, w: b.dot(x, w), arrays))(*arrays)
    np.testing.assert_array_equal(tuned, untuned)
    assert len(tried) > 1


def test_the_autotuner_keeps_results_and_stores_its_winners(disk_cache_folder, monkeypatch):
    arrays = [random_array(RNG, (20, 1500)), random_array(RNG, (1500, 100))]
    (untuned,) = xla.compile(build(lambda b, x, w: b.dot(x, w), arrays))(*arrays)
    monkeypatch.setenv("TF2HLO_AUTOTUNE", "1")
    (tuned,) = xla.compile(build(lambda b, x, w: b.dot(x, w), arrays))(*arrays)
    np.testing.assert_array_equal(tuned, untuned)
    monkeypatch.setattr(autotune.Autotuner, "_runner", lambda *_: pytest.fail("timed again"))
    assert not check(build(lambda b, x, w: [b.dot(x, w), -x], arrays), arrays).from_disk
