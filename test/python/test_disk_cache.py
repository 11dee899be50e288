"""The disk cache serves the right code or none, whatever happens to its folder."""

import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tazza as tz

X = np.arange(40, dtype=np.float32)
SCRIPT = """
import numpy as np, tazza as tz
f = tz.jit(lambda x: x * 3 + 1)
assert (f(np.arange(40.0)) == np.arange(40.0) * 3 + 1).all()
print(f.compile_count)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TAZZA_CACHE_DIR", str(tmp_path / "nested/cache"))
    monkeypatch.delenv("TAZZA_TARGET", raising=False)
    return tmp_path / "nested/cache"


def compiles(scale=2, **options):
    """Whether a fresh function had to be compiled. Either way, its result must be right."""
    function = tz.jit(lambda x: x * scale, **options)
    np.testing.assert_array_equal(function(X), X * scale)
    return function.compile_count == 1


def list_entries(folder):
    """Those of one compile: its kernel's, then the program's, which holds that kernel too."""
    return sorted(folder.iterdir(), key=lambda entry: entry.stat().st_size)


def start(script=SCRIPT, **variables):
    command, environment = [sys.executable, "-c", script], {**os.environ, **variables}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.strip()


def test_a_second_compile_is_a_hit_and_all_is_private(folder):
    assert [compiles(), compiles()] == [True, False]
    paths = folder.parent, folder, *folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600, 0o600]


def test_an_edit_compiles_only_the_kernels_that_it_changes(folder):
    def count_new_entries(scales):
        def layers(x):
            for scale in scales:
                x = np.cumsum(x * scale)
            return x

        before = {*folder.glob("*")}
        np.testing.assert_allclose(tz.jit(layers)(X), layers(X), rtol=1e-6)
        return len({*folder.iterdir()} - before)

    # The program has an entry too.
    assert count_new_entries([2, 3, 4, 2, 3, 4]) == 3 + 1
    assert count_new_entries([2, 3, 4, 2, 5, 4]) == 1 + 1
    assert count_new_entries([4, 5]) == 0 + 1


def test_a_kernel_that_is_lost_or_damaged_is_compiled_again(folder):
    compiles()
    kernel, program = list_entries(folder)
    program.unlink()
    flip_a_bit(kernel)
    assert compiles()
    kernel.unlink()
    assert not compiles()


def test_processes_fill_one_cache_together(folder):
    assert "1" in [*map(finish, [start() for _ in range(8)])]
    assert len([*folder.iterdir()]) == 2
    assert finish(start()) == "0"


def test_threads_fill_and_clear_one_cache_together():
    def work(i):
        return tz.clear_cache() if i % 7 == 6 else compiles(i % 3)

    with ThreadPoolExecutor(8) as pool:
        assert True in [*pool.map(work, range(40))]
    assert False in (compiles(0), compiles(0))


def test_numbers_and_options_are_part_of_the_key_but_arrays_are_not():
    table = np.ones(40, np.float32)
    assert compiles(table)
    table[-1] = np.nextafter(table[-1], 2)
    assert not compiles(table)
    assert [compiles(0.0), compiles(-0.0), compiles(0.0, optimize=False)] == [True] * 3
    assert not compiles(table)


def test_the_target_is_part_of_the_key(monkeypatch):
    for expected in (True, False):
        for target in ("native", "x86-64-v2", "x86-64"):
            monkeypatch.setenv("TAZZA_TARGET", target)
            assert compiles() is expected


def test_locations_are_part_of_the_key():
    for file in ("first.py", "second.py"):
        function = eval(compile("lambda x, i: x[i]", file, "eval"))
        with pytest.raises(tz.OutOfRangeError, match=f"^{file}:1"):
            tz.jit(function)(X, np.array([40]))


def test_the_build_is_part_of_the_key(tmp_path):
    words = Path("/proc/self/maps").read_text().split()
    library = bytearray(Path(next(w for w in words if w.endswith("/libTazza.so"))).read_bytes())
    # The note's type and name, which its ID follows.
    note = b"\x03\0\0\0GNU\0"
    library[library.index(note) + len(note)] ^= 1
    (tmp_path / "libTazza.so").write_bytes(library)
    assert finish(start()) == finish(start(LD_PRELOAD=str(tmp_path / "libTazza.so"))) == "1"
    (tmp_path / "libTazza.so").unlink()


def flip_a_bit(entry):
    data = bytearray(entry.read_bytes())
    data[len(data) // 3] ^= 1
    entry.write_bytes(data)


def put_another_entry(entry):
    compiles(3)
    next(other for other in entry.parent.iterdir() if other != entry).replace(entry)


def put_a_link(entry):
    entry.symlink_to(entry.replace(entry.parent.parent / "moved"))


def put_a_pipe(entry):
    entry.unlink()
    os.mkfifo(entry, 0o600)


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can change an owner")
    os.chown(path, 12345, -1)


DAMAGE = {
    "halved": lambda entry: os.truncate(entry, entry.stat().st_size // 2),
    "emptied": lambda entry: os.truncate(entry, 0),
    "huge": lambda entry: os.truncate(entry, 2**40),
    "flipped": flip_a_bit,
    "swapped": put_another_entry,
    "link": put_a_link,
    "pipe": put_a_pipe,
    "writable": lambda entry: entry.chmod(0o620),
    "foreign": give_away,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_entry_that_cannot_be_trusted_is_replaced(folder, damage):
    compiles()
    DAMAGE[damage](list_entries(folder)[-1])
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("mode", [0o770, 0o1777, None])
def test_a_folder_that_others_control_is_not_used(folder, mode):
    compiles()
    folder.chmod(mode) if mode else give_away(folder)
    assert [compiles(), compiles(3)] == [True, True]
    assert len([*folder.iterdir()]) == 2
    with pytest.raises(tz.UnsupportedError, match="another user"):
        tz.clear_cache()


@pytest.mark.parametrize("path", ["", "file", "file/below", "/proc/self"])
def test_a_cache_that_is_off_or_unwritable(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAZZA_CACHE_DIR", path)
    (tmp_path / "file").touch()
    assert [compiles(), compiles()] == [True, True]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


FULL_DISK = """
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Files end at 100 bytes. */
ssize_t write(int file, const void *data, size_t size) {
  struct stat status;
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
    if (status.st_size > 0)
      return errno = ENOSPC, -1;
    size = size < 100 ? size : 100;
  }
  return syscall(SYS_write, file, data, size);
}
"""


def test_a_full_disk_leaves_nothing_behind(folder, tmp_path):
    shim = tmp_path / "full.so"
    compiler = os.environ.get("CC") or shutil.which("clang-22") or "cc"
    command = [compiler, "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(command, input=FULL_DISK, text=True, check=True)
    limit = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""
    for script, preload in (SCRIPT, str(shim)), (limit + SCRIPT, ""):
        assert finish(start(script, LD_PRELOAD=preload, PYTHONDONTWRITEBYTECODE="1")) == "1"
        assert [*folder.iterdir()] == []


def test_the_default_folder_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv("TAZZA_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for base, expected in (str(tmp_path / "xdg"), "xdg"), ("relative", ".cache"):
        monkeypatch.setenv("XDG_CACHE_HOME", base)
        assert compiles()
        assert len([*(tmp_path / expected / "tazza").iterdir()]) == 2


def test_the_least_recently_used_make_room(folder):
    compiles()
    kernel, entry = list_entries(folder)
    entry.unlink()
    # Entries that start with the same digit share 16 MiB. A killed writer left the oldest.
    names = [f"{entry.name[0]}{age:063}.tazza" for age in range(6)]
    names[-1] += "-77"
    for age, name in enumerate([*names, f"{entry.name[0]}-notes.txt"]):
        (folder / name).touch()
        os.truncate(folder / name, 5 << 20)
        os.utime(folder / name, (1000 - age, 1000 - age))
    assert compiles()
    kept = {path.name for path in folder.iterdir()} - {kernel.name}
    assert kept == {entry.name, *names[:3], f"{entry.name[0]}-notes.txt"}

    os.utime(entry, (0, 0))
    assert not compiles()
    assert entry.stat().st_mtime > 1000


def test_clearing_deletes_only_the_files_of_the_cache(folder):
    tz.clear_cache()
    assert not folder.exists()
    compiles()
    entry = list_entries(folder)[-1]
    others = {folder / name for name in ("model.tazza", f"{entry.name}.bak", entry.stem)}
    for path in (*others, folder / f"{entry.name}-123"):
        path.touch()
    tz.clear_cache()
    assert {*folder.iterdir()} == others
    assert compiles()
