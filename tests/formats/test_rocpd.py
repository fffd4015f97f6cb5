import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from profiler_databases import EPOCH, alter, arguments, notices, rocpd, table, write

import flatstat
from flatstat._formats import rocpd as reader
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError

RANGE = 'step "µ"'
COPY = "MEMORY_COPY_HOST_TO_DEVICE"


@pytest.fixture(params=[3, 4])
def schema(request):
    return request.param


@pytest.fixture
def path(tmp_path, schema):
    return rocpd(tmp_path / "4242_results.db", schema=schema)


def test_every_sort_of_call_has_its_kind_and_self_time(path):
    assert table(flatstat.profile(path, by="name,category,kind"), "count", "total", "self") == {
        (RANGE, "MARKER_CORE_RANGE_API", "range"): (1, 1000, 850),
        ("ready", "MARKER_CORE_RANGE_API", "range"): (1, 0, 0),
        ("hipLaunchKernel", "HIP_RUNTIME_API_EXT", "api"): (2, 50, 50),
        ("hipMemcpy", "HIP_RUNTIME_API_EXT", "api"): (1, 100, 100),
        ("gemm()", "KERNEL_DISPATCH", "kernel"): (1, 200, 200),  # though the next kernel lies within it
        ("fill.kd", "KERNEL_DISPATCH", "kernel"): (1, 5, 5),
        (COPY, "MEMORY_COPY", "copy"): (1, 70, 70),
    }


def test_labels_come_from_the_tables_that_the_keys_point_to(path):
    spans = pd.concat(flatstat.read(path)).set_index("name")
    assert list(spans.loc["hipMemcpy", ["process", "thread", "start"]]) == ["app (4242)", "main (4243)", EPOCH + 300]
    assert spans.loc["gemm()", "track"] == "GPU 0 queue 16"
    assert spans.loc[COPY, "track"] == "Copies to GPU 0"


def test_launches_follow_the_stack_id(path):
    delays = flatstat.profile(path, by="name,launcher", metric="launch-delay")
    assert table(delays, "total") == {("gemm()", RANGE): 50, ("fill.kd", RANGE): 140, (COPY, RANGE): 10}


def test_arguments(path):
    expected = {"grid_size": ["(1024,4,1)"], "workgroup_size": ["(64,2,1)"], "GRID_SIZE_X": ["1024"]}
    expected |= {"device": ["2"], "gpu": ["0"], "queue": ["16"], "stream": ["3"]}
    assert arguments(path, expected, include="gemm") == expected
    assert table(flatstat.profile(path, by="name", metric="arg:grid_size"), "total") == {"gemm()": 4096, "fill.kd": 64}
    assert table(flatstat.profile(path, by="name,arg:device", metric="arg:bytes"), "total") == {(COPY, "2"): 4096}
    assert table(flatstat.profile(path, by="name", metric="arg:sizeBytes"), "total") == {"hipMemcpy": 4096}


def test_a_merged_database_keeps_the_ids_of_its_inputs_apart(path, schema):
    rocpd(path, "b2", schema, slow=3)
    alter(path, "UPDATE rocpd_info_kernel_symbol_b2 SET display_name = 'other()' WHERE id = 1")
    assert table(flatstat.profile(path, by="name,rank", kind="kernel"), "total") == {
        ("gemm()", 0): 200,
        ("fill.kd", 0): 5,
        ("other()", 1): 600,
        ("fill.kd", 1): 15,
    }
    alter(path, "UPDATE rocpd_event_b2 SET stack_id = 23 - stack_id WHERE id IN (1, 2)")
    delays = flatstat.profile(path, by="rank", metric="launch-delay", include="fill")
    assert table(delays, "total") == {0: 140, 1: 240}


def test_inputs_that_share_one_set_of_tables_are_told_apart_by_guid(path, schema):
    rocpd(path, "b2", schema, slow=3)
    expected = table(flatstat.profile(path, by="name,rank"))
    with closing(sqlite3.connect(path)) as connection:
        for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
            connection.executescript(
                f"CREATE TABLE x AS SELECT * FROM {view}; DROP VIEW {view}; DROP TABLE {view}_a1; DROP TABLE {view}_b2;"
                f"PRAGMA legacy_alter_table = ON; ALTER TABLE x RENAME TO {view}"
            )
    assert table(flatstat.profile(path, by="name,rank")) == expected


@pytest.mark.parametrize("kept", [("a1",), ("a1", "b2")])
def test_a_merged_database_beside_its_inputs_counts_once(tmp_path, kept):
    for guid, slow in (("a1", 1), ("b2", 3)):
        rocpd(tmp_path / "all.db", guid, slow=slow)
        if guid in kept:
            rocpd(tmp_path / f"{guid}_results.db", guid, slow=slow)
    assert table(flatstat.profile(tmp_path, by="name", include="gemm")) == {"gemm()": (2, 800)}


@pytest.mark.parametrize(
    ("environment", "rank"),
    [
        ({"OMPI_COMM_WORLD_RANK": "7"}, 7),
        ({"RANK": "5", "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}, 5),
        ({"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}, 1),
        ({"SLURM_PROCID": "0"}, None),
        ({"RANK": "high"}, None),
    ],
)
def test_the_rank_comes_from_the_recorded_environment(tmp_path, environment, rank):
    path = rocpd(tmp_path / "1234_results.db", environment=environment)
    assert reader.recognise(Source(str(path)))[:2] == (rank, "1234")


def test_merged_inputs_are_numbered_in_the_order_of_their_ranks(tmp_path):
    rocpd(tmp_path / "m.db", "a1", slow=3, environment={"PMI_RANK": "1"})
    rocpd(tmp_path / "m.db", "b2", environment={"PMI_RANK": "0"})
    assert table(flatstat.profile(tmp_path / "m.db", by="rank", include="gemm"), "total") == {0: 200, 1: 600}


def test_a_call_counts_though_it_lacks_its_event_and_thread(tmp_path):
    path = alter(rocpd(tmp_path / "r.db"), "UPDATE rocpd_kernel_dispatch_a1 SET event_id = NULL, tid = NULL")
    assert table(flatstat.profile(path, by="category", kind="kernel")) == {"KERNEL_DISPATCH": (2, 205)}


def test_a_range_without_readable_text_keeps_the_name_of_its_operation(tmp_path):
    path = alter(rocpd(tmp_path / "r.db"), """UPDATE rocpd_event_a1 SET extdata = '{"message": "cut' WHERE id = 4""")
    assert table(flatstat.profile(path, by="name", kind="range"), "total") == {"roctxThreadRangeA": 1000, "ready": 0}


def test_sampled_frames_of_rocprofiler_systems_take_no_time_from_calls(tmp_path):
    path = rocpd(
        tmp_path / "rocpd.db", categories=["rocm_kernel_dispatch", "rocm_memory_copy", "timer_sampling", "host"]
    )
    assert table(flatstat.profile(path, by="category,kind"), "self") == {
        ("host", "host"): 1000,
        ("rocm_kernel_dispatch", "kernel"): 205,
        ("rocm_memory_copy", "copy"): 70,
    }
    assert table(flatstat.profile(path, by="category", category="timer_sampling")) == {"timer_sampling": (3, 150)}


def test_an_unknown_layout_is_read_through_its_views(tmp_path):
    columns = "guid, name, category, pid, tid, start, end, stack_id"
    path = write(
        tmp_path / "new.db",
        {
            "rocpd_metadata(tag, value)": [("schema_version", "4.1.0")],
            "rocpd_kernel_dispatch(id)": [(1,), (2,), (3,)],
            f"k({columns}, queue_id)": [(g, "gemm", "KERNEL_DISPATCH", 9, 9, 40, 90, 1, 5) for g in "ab"],
            f"r({columns}, extdata)": [
                ("a", "roctxThreadRangeA", "MARKER_CORE_RANGE_API", 9, 9, 0, 100, 7, '{"message": "step"}'),
                ("a", "hipLaunchKernel", "HIP_RUNTIME_API_EXT", 9, 9, 10, 20, 1, "{}"),
                ("b", "hipLaunchKernel", "HIP_RUNTIME_API_EXT", 9, 9, 30, 35, 1, "{}"),
            ],
        },
        "CREATE VIEW kernels AS SELECT * FROM k; CREATE VIEW regions AS SELECT * FROM r",
    )
    profile = flatstat.profile(path, by="name,kind")
    assert table(profile, "self") == {("gemm", "kernel"): 100, ("step", "range"): 90, ("hipLaunchKernel", "api"): 15}
    assert notices(profile)["rocpd_views"] == 1
    delays = flatstat.profile(path, by="rank,arg:queue", metric="launch-delay")
    assert table(delays, "total") == {(0, "5"): 30, (1, "5"): 10}


def test_an_old_schema_is_refused(tmp_path):
    path = write(tmp_path / "t.rpd", {"rocpd_metadata(tag, value)": [("schema_version", "2")], "rocpd_op(id)": []})
    with pytest.raises(FlatstatError, match=r"t\.rpd: a rocpd database of schema 2; .* schemas 3 and 4"):
        flatstat.profile(path)


def test_a_real_database_agrees_with_its_own_views(shared, tmp_path):
    path = shutil.copy(shared / "corpus/rocm/rocpd/bmm_21_results.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        both = "SELECT name, duration FROM kernels UNION ALL SELECT name, duration FROM regions"
        totals = connection.execute(f"SELECT name, count(*), sum(duration) FROM ({both}) GROUP BY 1").fetchall()
        launches = "SELECT k.name, sum(k.start - r.start) FROM kernels k JOIN regions r USING (stack_id) GROUP BY 1"
        delays = dict(connection.execute(launches))
    assert table(flatstat.profile(path, by="name")) == {name: (count, total) for name, count, total in totals}
    assert table(flatstat.profile(path, by="name", metric="launch-delay"), "total") == delays
