import pytest

from flatstat._integrations.mongo.dashboards import database_name
from flatstat._model.errors import FlatstatError


@pytest.mark.parametrize(
    "text",
    [
        'workload_name,command,gpu_model\nmy_app,"./app 1,2",MI300X\n',
        "\ufeffWorkload_Name;command;GPU Model\r\n;;\r\n my_app ;./app 1,2;MI300X\r\n",
        "System information\n\ngpu_model\tworkload_name\nMI300X\tmy_app",
    ],
)
def test_the_name_comes_from_sysinfo_however_it_was_saved(tmp_path, text):
    (tmp_path / "sysinfo.csv").write_bytes(text.encode())
    assert database_name("cfd", str(tmp_path), None) == "rocprofiler-compute_cfd_my_app_MI300X"


def test_a_real_workload(shared):
    folder = shared / "corpus/rocm/workloads/vcopy/MI300X_A1_rocpd"
    assert database_name("t", str(folder), None) == "rocprofiler-compute_t_vcopy_MI300X_A1"


@pytest.mark.parametrize(
    ("team", "text", "message"),
    [
        ("cfd", None, r"sysinfo\.csv: No such file"),
        ("cfd", "workload_name,gpu_soc\napp,gfx90a\n", "no columns workload_name and gpu_model"),
        ("cfd", "workload_name,gpu_model\napp,\n", "gpu_model is empty"),
        ("cfd", "workload_name,gpu_model\n", "workload_name is empty"),
        ("cfd", "workload_name,gpu_model\napp-1.2,MI200\n", "cannot name a MongoDB database"),
        ("cfd", f"workload_name,gpu_model\n{'a' * 40},MI200\n", "1 to 63 bytes"),
        ("a" * 14, "", "allows 13"),
        (None, "", "with --team and --workload-dir"),
    ],
)
def test_what_cannot_name_a_database(tmp_path, team, text, message):
    if text is not None:
        (tmp_path / "sysinfo.csv").write_text(text)
    with pytest.raises(FlatstatError, match=message):
        database_name(team, str(tmp_path), None)
