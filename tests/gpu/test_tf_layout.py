"""How the op finds the stream of TensorFlow's own GPU device, which no test here can make."""

import subprocess
from pathlib import Path

import pytest

tf = pytest.importorskip("tensorflow")

import tf2hlo  # noqa: E402
from tf2hlo.tf_internals.version import is_tested  # noqa: E402

PACKAGE = Path(tf2hlo.__file__).parent


@pytest.mark.slow
@pytest.mark.skipif(not (is_tested() and tf.test.is_built_with_cuda()), reason="it is not tried")
def test_the_op_finds_the_stream_that_tensorflows_kernels_use(tmp_path):
    names = "device_internals", "internals", "table", "tensorflow"
    sources = (PACKAGE / f"jit/op/{name}.c" for name in names)
    subprocess.run(["cc", "-c", f"-I{PACKAGE}/xla/cpu/runtime", *sources], cwd=tmp_path, check=True)
    probe = Path(__file__).with_name("tf_layout_probe.cc")
    flags = (
        *tf.sysconfig.get_compile_flags(),
        "-DNDEBUG",
        "-w",
        "-fPIC",
    )  # Or it would copy the classes.
    libraries = *tf.sysconfig.get_link_flags(), f"-Wl,-rpath,{tf.sysconfig.get_lib()}"
    command = "c++", *flags, probe, *tmp_path.glob("*.o"), *libraries, "-o", tmp_path / "probe"
    subprocess.run(command, check=True)
    run = subprocess.run(tmp_path / "probe", capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
