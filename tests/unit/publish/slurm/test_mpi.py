from envbuild.publish.slurm.mpi import Mpi, find_mpi


def found(*paths):
    return find_mpi(dict.fromkeys(paths))


def test_the_library_decides_the_plugin_and_condas_comes_first():
    debian = ("usr/lib/x86_64-linux-gnu/libmpich.so.12", "usr/bin/python3")
    assert found(*debian) == Mpi(f"/{debian[0]}", False, "/usr/bin/python3")
    assert found(*debian).plugin == "pmi2"
    assert found("usr/lib/libmpi.so.12", "opt/conda/lib/libmpi.so.40").plugin == "pmix"
    assert found("opt/conda/lib/libmpi_mpifh.so.40", "usr/lib/libmpich.so.12.txt") is None


def test_ucxs_module_for_cross_memory_attach_is_found():
    modules = ("usr/lib/ucx/libuct_cma.so.0", "usr/lib/ucx/libuct_ib.so.0")
    assert found("usr/lib/libmpi.so.40", *modules).ucx_cma == ("/usr/lib/ucx/libuct_cma.so.0",)
