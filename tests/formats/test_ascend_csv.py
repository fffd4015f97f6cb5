import json

import pytest
from tracing import column, complete

import flatstat

DETAILS = "Step Id,Device_id,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Block Dim"
SUMMARY = (
    "Other,Device_id,Stream ID,Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us),Input Shapes,Block Num"
)
ROWS = [
    '5,3,2,mm_0,MatMul,AI_CORE,1736408883704643.212\t,53.741,"""32,3""",8',
    '5,3,2,mm_0,MatMul,AI_CORE,"1736408883704696.954\t",1.5,"""32,3""",8',
    "6,3,N/A,hcom_allReduce__586_0_1,N/A,HCCL,1736408883704700.000\t,{wait},N/A,0",
    "6,3,4,allreduceAivKernel,N/A,COMMUNICATION,1736408883704700.000\t,9,N/A,0",
]
TOTALS = {"mm_0": 55_241, "hcom_allReduce_": 10_000, "allreduceAivKernel": 9000}


def write(path, header=DETAILS, rows=ROWS, wait=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\r\n".join([header, *rows, ""]).format(wait=wait))
    return path


@pytest.mark.parametrize("header", [DETAILS, SUMMARY])
def test_kinds_exact_times_and_arguments(tmp_path, header):
    path = write(tmp_path / "table.csv", header)
    assert column("total", path, by="kind,device") == {
        ("kernel", "3"): 55_241,
        ("comm", "3"): 10_000,
        ("overlay", "3"): 9000,
    }
    assert column("total", path, metric="gap", kind="kernel") == {"mm_0": 1}
    assert column("count", path, by="arg:input_shapes,arg:op_type,arg:blocks", kind="kernel") == {
        ("32,3", "MatMul", "8"): 2
    }


def test_steps_ranks_and_collectives(tmp_path, run_json):
    for folder, rank in ("host_77_ascend_pt", 4), ("host_78_ascend_pt", 2):
        write(tmp_path / folder / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv", wait=10 * rank)
        (tmp_path / folder / f"profiler_info_{rank}.json").write_text("{}")
    steps = {(f"ProfilerStep#{step}", rank): calls for step, calls in ((5, 2), (6, 1)) for rank in (2, 4)}
    assert column("count", tmp_path, by="step,rank", kind="kernel,comm") == steps
    assert [(row["rank"], row["caused"]) for row in run_json("stragglers", tmp_path)["rows"]] == [(2, 20_000), (4, 0)]


def test_a_run_is_read_from_its_most_detailed_files(tmp_path):
    raw, output = tmp_path / "PROF_1" / "mindstudio_profiler_output", tmp_path / "ASCEND_PROFILER_OUTPUT"
    for export in (20250101120000, 20250102120000):
        for index in (0, 1):
            write(raw / f"op_summary_slice_{index}_{export}.csv", SUMMARY, ROWS[index : index + 1])
    assert column("total", tmp_path, by="rank") == {0: 55_241}
    write(output / "kernel_details.csv")
    assert column("total", tmp_path) == TOTALS
    events = [complete("mm_0", "1736408883704643.212", 53.741), complete("mm_0", "1736408883704696.954", 1.5)]
    events += [complete("hcom_allReduce__586_0_1", "1736408883704700", 10, tid=2), complete("traced", 0, 1)]
    events += [complete("allreduceAivKernel", "1736408883704700", 9, tid=3)]
    (output / "trace_view.json").write_text(json.dumps(events))
    totals = column("total", tmp_path)
    assert (totals["traced"], totals["mm_0"], sum(totals.values())) == (1000, 55_241, sum(TOTALS.values()) + 1000)


def test_decimal_commas_and_characters_of_full_width(tmp_path):
    rows = ["a;AI_CORE;1736408883704643,212;\uff153,741", "a;AI_CORE;1736408883704743,212;1.024,5"]
    path = write(tmp_path / "a.csv", "Name;Accelerator Core;Start Time(us);Duration\uff08us\uff09", rows)
    assert column("total", path) == {"a": 1_078_241}


def test_a_row_that_lacks_a_cell_is_not_read_with_shifted_columns(tmp_path):
    path = write(tmp_path / "a.csv", rows=[*ROWS, ROWS[0].replace(",53.741", "")])
    assert column("total", path) == TOTALS
    assert [notice.code for notice in flatstat.profile(path).notices] == ["damaged_rows"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1736408883704643.212\t", "1.73641E+15", "rounded"),
        ("Duration(us)", "Duration(ms)", "no duration column"),
    ],
)
def test_what_cannot_be_known_is_refused(tmp_path, old, new, cause):
    path = write(tmp_path / "a.csv", DETAILS.replace(old, new), [row.replace(old, new) for row in ROWS])
    with pytest.raises(flatstat.FlatstatError, match=rf"a\.csv: .*{cause}"):
        flatstat.profile(path)
