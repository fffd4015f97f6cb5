import pytest

import flatstat


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("report", b"NVIDIA Tegra Profiler Report \0\1", "Nsight Systems; .*nsys export"),
        ("a.ncu-rep", b"NVR\0\2\0\0\0", "Nsight Compute; .*nsys profile"),
        ("profile.cubex", b"anchor.xml" + bytes(600), "Cube .*SCOREP_ENABLE_TRACING"),
        ("run.cali", b"__rec=node,id=12,attr=10,data=64,parent=3\n", "Caliper; .*Chrome JSON"),
        ("game.tracy", b"tr\xfdP\1\1", "Tracy; .*tracy-csvexport"),
        ("kernels.csv", b"Time (%),Total Time (ns),Instances,Avg (ns),Name\n9,1,1,1,k\n", "nsys stats.*nsys export"),
        ("op_statistic.csv", b"OP Type,Core Type,Count,Total Time(us),Avg Time(us)\na,b,1,1,1\n", "kernel_details"),
        ("stats.csv", b'"Name","Calls","TotalDurationNs"\n"k",1,1\n', r"statistics.*_trace\.csv"),
        ("graph.pb", b"\n\x0b\n\x01x\x12\x06MatMul" * 9, "not a format"),
        ("mine.csv", b"name;count;mean\nk;1;1\n", "statistics.*the trace"),
    ],
)
def test_a_file_that_people_try_is_told_what_it_is(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(flatstat.FlatstatError, match=f"{name}: .*{advice}"):
        flatstat.profile(tmp_path / name)
