import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

import flatstat
from flatstat._formats import rocm_csv
from flatstat._model.errors import CompanionFileError, FlatstatError

API = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
KERNELS = "Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
WIDE = "Dispatch_ID,GPU_ID,Kernel_Name,Grid_Size,Start_Timestamp,End_Timestamp\n"
LONG = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
LEGACY = "Index,KernelName,gpu-id,grd,BeginNs,EndNs\n"


def column(path, name="total", by="name", **keywords):
    return {row[by]: row[name] for row in flatstat.profile(path, by=by, **keywords).rows}


def notices(path):
    return {notice.code: notice.count for notice in flatstat.profile(path).notices}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def sample(samples):
    return samples / "hydro_kernel_trace.csv"


def saved(rows, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


def timestamps(rows, spell):
    return [rows[0], *([*row[:9], spell(int(row[9])), spell(int(row[10])), *row[11:]] for row in rows[1:])]


def assert_equals_pandas(path, frame):
    frame = frame.rename(columns={"KernelName": "name", "Kernel_Name": "name", "Function": "name", "Direction": "name"})
    frame = frame.rename(columns={"BeginNs": "Start_Timestamp", "EndNs": "End_Timestamp"})
    durations = (frame["End_Timestamp"] - frame["Start_Timestamp"]).round().groupby(frame["name"])
    assert column(path, "count") == dict(durations.count())
    assert column(path) == dict(durations.sum())
    assert column(path, "p84") == pytest.approx(dict(durations.quantile(0.84)))


def test_the_sample_equals_pandas(sample):
    assert_equals_pandas(sample, pd.read_csv(sample))


def test_real_files_equal_pandas(shared):
    rocm = shared / "corpus/rocm"
    patterns = (
        "rocprofv3/*/*_api_trace.csv",
        "rocprofv3/*/*_kernel_trace.csv",
        "*/*/*_copy_trace.csv",
        "*/results.csv",
    )
    for path in (path for pattern in patterns for path in rocm.glob(pattern)):
        assert_equals_pandas(path, pd.read_csv(path))
    for folder in rocm.glob("workloads/*/*"):
        frame = pd.read_csv(folder / "pmc_perf.csv")
        assert_equals_pandas(folder, frame.drop_duplicates("Dispatch_ID" if "Dispatch_ID" in frame else "Index"))


def test_more_rows_than_a_chunk_in_any_order(write):
    random = np.random.default_rng(0)
    starts, names = random.permutation(40_000) * 50, random.integers(0, 5, 40_000)
    lines = (
        f"KERNEL_DISPATCH,1,1,k{name},1,{start},{start + start % 97}\n"
        for name, start in zip(names, starts, strict=True)
    )
    path = write("a.csv", KERNELS + "".join(lines))
    assert_equals_pandas(path, pd.read_csv(path))


RESAVED = {
    "bom and crlf": lambda rows: "\ufeff" + saved(rows, ending="\r\n"),
    "cr": lambda rows: saved(rows, ending="\r"),
    "semicolons": lambda rows: "sep=;\n" + saved(timestamps(rows, lambda time: f"{time},00"), ";"),
    "tabs": lambda rows: saved(rows, "\t"),
    "title and empty rows": lambda rows: saved([[], ["My run", ""], [], *rows[:5], [], [""] * 22, *rows[5:]]),
    "header in words": lambda rows: saved([[cell.upper().replace("_", " ") for cell in rows[0]], *rows[1:]]),
    "repeated header": lambda rows: saved([*rows[:9], rows[0], *rows[9:]]),
    "grouped digits": lambda rows: saved(timestamps(rows, "{:,}".format)),
    "grouped by points": lambda rows: saved(timestamps(rows, lambda time: f"{time:,}".replace(",", ".")), ";"),
    "whole exponents": lambda rows: saved(timestamps(rows, "{:.13E}".format)),
    "empty columns": lambda rows: saved([["", *row, "", ""] for row in rows]),
    "no-break spaces": lambda rows: saved(
        [rows[0], *([cell.replace(", ", ",\xa0") for cell in row] for row in rows[1:])]
    ),
    "padded": lambda rows: saved([[f" {cell} " for cell in row] for row in rows]),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_reads_as_the_clean_one(sample, write, form):
    path = write("a.csv", RESAVED[form](list(csv.reader(sample.read_text().splitlines()))))
    by = "name,category,track,arg:grid_size"
    assert flatstat.profile(path, by=by).rows == flatstat.profile(sample, by=by).rows
    assert notices(path) == {}


@pytest.mark.parametrize(
    "spell",
    ["{:.5E}".format, lambda time: (time + 2 * 10**15) // 10 * 10, lambda time: round(time + 2 * 10**15, -10)],
    ids=["exponent", "15 digits", "6 digits"],
)
def test_rounded_timestamps_are_refused(sample, write, spell):
    path = write("a.csv", saved(timestamps(list(csv.reader(sample.read_text().splitlines())), spell)))
    with pytest.raises(FlatstatError, match=r"a\.csv: timestamps were rounded"):
        flatstat.profile(path)


def test_an_ambiguous_number_is_refused(write):
    path = write("a.csv", (WIDE + "0,0,k,1.024,10,20\n").replace(",", ";"))
    with pytest.raises(FlatstatError, match=r"1\.024 may be a fraction"):
        flatstat.profile(path, metric="arg:grid_size")


def test_large_and_fractional_timestamps_keep_their_digits(write):
    text = "0,0,a,1,1700000000000000001,1700000000000000004\n1,0,b,1,1.3386742234691896e+16,1.33867422346919e+16\n"
    assert column(write("a.csv", WIDE + text + "2,0,c,1,10.5,21.5\n")) == {"a": 3, "b": 4, "c": 11}


def test_bad_rows_are_counted(write):
    lines = ["0,0,k,1,10,20", "1,0,k,1,40,30", "2,0,k,1,,60", "3,0,f(a,b),1,70,80", "Total,,,4,120,190", '5,0,"cut']
    path = write("a.csv", WIDE + "\n".join(lines))
    assert column(path) == {"k": 10}
    assert notices(path) == {"damaged_rows": 4, "negative_duration": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KERNELS.replace(",End_Timestamp", ""), "no end column"),
        (KERNELS.replace("Kernel_Name,", ""), "no name column"),
        (KERNELS.replace("Queue_Id", "End_Timestamp"), "several columns"),
        (KERNELS + '"' + "x" * 200_000, "line 2: .* closing quote"),
        ("Index,KernelName,gpu-id\n0,k,0\n", "--timestamp on"),
    ],
    ids=range(5),
)
def test_refusals_name_the_cause(write, text, cause):
    with pytest.raises(FlatstatError, match=cause):
        flatstat.profile(write("a.csv", text))


@pytest.mark.parametrize(
    "header",
    [
        '"Name","Calls","TotalDurationNs","AverageNs"',
        "Kernel_Name,Count,Sum(ns),Mean(ns),Median(ns),Pct",
        '"Node_Id","Logical_Node_Id","Agent_Type"',
        "workload_name,command,gpu_arch",
    ],
)
def test_companions(write, header):
    with pytest.raises(CompanionFileError, match="not calls"):
        flatstat.profile(write("a.csv", header + "\n"))


def test_a_header_longer_than_the_first_glance(write):
    counters = ",".join(f"TCC_EA_RDREQ[{index}]" for index in range(9000))
    path = write("pmc_perf.csv", f"Dispatch_ID,Kernel_Name,{counters},BeginNs,EndNs\n0,k,{'7,' * 9000}5,9\n")
    assert column(path) == {"k": 4}
    assert column(path, metric="arg:TCC_EA_RDREQ[8999]") == {"k": 7}


def test_arguments_have_common_keys_and_their_own(sample, write):
    flux = {"include": "flux", "name": "count"}
    assert column(sample, by="arg:grid_size", **flux) == {"(256,256,1)": 150, "(4,16384,1)": 50}
    assert column(sample, by="arg:device", **flux) == {"2": 200}
    assert column(sample, by="arg:VGPR_Count", **flux) == {"64": 200}
    assert list(column(sample, "mean", include="flux", metric="arg:grid_size").values()) == [65536]
    assert column(write("results.csv", LEGACY + "0,k,3,512,1,2\n"), by="arg:grid_size") == {"512": 1}


def test_a_long_table_times_each_dispatch_by_its_first_row(write, monkeypatch):
    lines = "1,0,k,10,20,A,0\n1,0,k,10,20,B,0\n2,0,k,30,45,A,0\n1,0,k,500,599,C,0\n2,0,k,600,699,C,0\n"
    path = write("pmc_perf.csv", LONG + lines)
    assert (column(path, "count"), column(path)) == ({"k": 2}, {"k": 25})
    monkeypatch.setattr(rocm_csv.rows, "MAX_DISPATCHES", 1)
    with pytest.raises(FlatstatError, match="the limit"):
        flatstat.profile(path)


def test_a_workload_counts_each_dispatch_once(write, tmp_path):
    write("sysinfo.csv", "workload_name,command,gpu_arch\nw,c,gfx90a\n")
    for end, name in enumerate(("pmc_perf.csv", "timestamps.csv", "SQ_LEVEL_WAVES.csv", "results_pmc_perf_0.csv"), 1):
        assert column(write(name, WIDE + f"0,0,k,1,0,{end}\n")) == {"k": end}
    assert column(tmp_path, by="workload") == {f"{tmp_path.parent.name}/{tmp_path.name}": 1}


def test_workloads_answer_to_their_name_model_and_architecture(shared):
    path = str(shared / "corpus/rocm/workloads/vcopy/MI200/pmc_perf.csv")
    choices = ("vcopy", "mi200", "vcopy/MI200", "gfx90a", "gfx908", "mat_mult")
    assert [choice for choice in choices if not flatstat.profile(path, workload=choice).rows] == list(choices[4:])


@pytest.mark.parametrize(("text", "count"), [(LONG + "1,0,k,1,2,A,0\n", 1), (LEGACY + "0,k,0,1,1,2\n", 2)])
def test_results_files_are_runs_of_a_workload_or_ranks_of_rocprof(write, tmp_path, text, count):
    write("results_0.csv", text)
    write("results_1.csv", text)
    assert column(tmp_path, "count") == {"k": count}


@pytest.fixture
def process(write, tmp_path):
    write("77_marker_api_trace.csv", API + "MARKER_CORE_API,step,77,77,1,0,100\n")
    write("77_hip_api_trace.csv", API + "HIP_RUNTIME_API,hipLaunchKernel,77,77,2,10,40\n")
    write("77_hsa_api_trace.csv", API + "HSA_CORE_API,hsa_signal,77,77,3,20,25\nHSA_CORE_API,hsa_wait,77,78,4,20,30\n")
    write("77_kernel_trace.csv", KERNELS + "KERNEL_DISPATCH,Agent 1,1,k,2,55,75\n")
    write("77_counter_collection.csv", LONG + "1,0,k,55,75,A,0\n")
    return tmp_path


def test_calls_nest_across_the_files_of_a_process(process):
    assert column(process, "self") == {"step": 70, "hipLaunchKernel": 25, "hsa_signal": 5, "hsa_wait": 10, "k": 20}
    assert column(process, "count", by="kind") == {"range": 1, "api": 3, "kernel": 1}
    assert column(process, "count", by="rank") == {77: 5}
    assert column(process / "77_marker_api_trace.csv", "self") == {"step": 70}


def test_launches_come_from_the_files_of_the_same_process(process, write):
    write("78_hip_api_trace.csv", API + "HIP_RUNTIME_API,hipLaunchKernel,78,78,2,50,51\n")
    assert column(process / "77_kernel_trace.csv", metric="launch-delay") == {"k": 45}
    assert column(process / "77_kernel_trace.csv", by="launcher") == {"step": 20}


def test_launch_ids_of_a_merged_conversion_are_per_process(write):
    calls = "a,HIP_RUNTIME_API_EXT,hipLaunchKernel,1,1,5,10,11\nb,HIP_RUNTIME_API_EXT,hipLaunchKernel,2,2,5,20,21\n"
    write("out_regions_trace.csv", f"Guid,{API}{calls}")
    path = write(
        "out_kernel_trace.csv", f"Guid,{KERNELS}b,KERNEL_DISPATCH,1,1,y,5,50,60\na,KERNEL_DISPATCH,1,1,x,5,50,60\n"
    )
    assert column(path, metric="launch-delay") == {"x": 40, "y": 30}


def test_compressed_standard_input(sample, tmp_path, run_json):
    (tmp_path / "a.gz").write_bytes(gzip.compress(sample.read_bytes()))
    with (tmp_path / "a.gz").open("rb") as piped:
        assert run_json("-", stdin=piped)["rows"] == run_json(sample)["rows"]


def test_the_runs_of_a_long_table_are_not_told_apart_by_guid(write):
    path = write("pmc_perf.csv", f"GUID,{LONG}a,1,0,k,10,20,A,0\nb,1,0,k,500,599,B,0\n")
    assert column(path, by="rank") == {0: 10}


@pytest.mark.parametrize("keywords", [{"metric": "arg:Counter_Value"}, {"by": "arg:counter_name"}])
def test_the_first_counter_of_a_long_table_does_not_pass_for_all(write, keywords):
    with pytest.raises(FlatstatError, match="counters are no arguments"):
        flatstat.profile(write("pmc_perf.csv", LONG + "1,0,k,10,20,A,1\n1,0,k,10,20,B,2\n"), **keywords)


def test_a_raw_kernel_trace_in_a_workload_repeats_its_table(write, tmp_path):
    write("pmc_perf.csv", WIDE + "0,0,k,1,0,5\n")
    write("ps_file_kernel_trace.csv", KERNELS + "KERNEL_DISPATCH,1,1,k,2,55,75\n")
    assert column(tmp_path) == {"k": 5}


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_guid_has_one_rank_in_all_files_of_a_conversion(write, tmp_path, is_compressed):
    calls = "".join(f"{guid},HIP_RUNTIME_API_EXT,call_{guid},1,1,5,10,11\n" for guid in "abc")
    write("out_regions_trace.csv", f"Guid,{API}{calls}")
    write("out_kernel_trace.csv", f"Guid,{KERNELS}" + "".join(f"{g},KERNEL_DISPATCH,1,1,{g},5,50,60\n" for g in "cb"))
    write("out_agent_info.csv", "Guid,Node_Id,Agent_Type\na,0,CPU\nb,0,CPU\nc,0,CPU\nc,1,GPU\n")
    if is_compressed:
        kernels = tmp_path / "out_kernel_trace.csv"
        kernels.with_suffix(".csv.gz").write_bytes(gzip.compress(kernels.read_bytes()))
        kernels.unlink()
    rows = flatstat.profile(tmp_path, by="name,rank").rows
    assert {row["name"]: row["rank"] for row in rows} == {"call_a": 0, "call_b": 1, "call_c": 2, "b": 1, "c": 2}


def test_converted_regions_have_the_kinds_and_stacks_of_rocpd(write):
    lines = "python,step,1,1,0,0,100\nrocm_hip_api,hipLaunchKernel,1,1,5,10,40\ntimer_sampling,main,1,1,0,50,90\n"
    path = write("out_regions_trace.csv", API + lines)
    assert column(path, "self", by="kind") == {"host": 70, "api": 30}


def test_launches_in_joined_files_of_several_processes_are_refused(write):
    calls = [f"{API}HIP_RUNTIME_API,hipLaunchKernel,{pid},{pid},5,{pid},30\n" for pid in (1, 20)]
    write("all_hip_api_trace.csv", "".join(calls))
    path = write("all_kernel_trace.csv", 2 * f"{KERNELS}KERNEL_DISPATCH,1,1,k,5,50,60\n")
    assert column(path) == {"k": 20}
    with pytest.raises(FlatstatError, match="several processes"):
        flatstat.profile(path, metric="launch-delay")


def test_a_workload_that_is_left_out_is_no_idle_rank(tmp_path):
    for model in ("MI100", "MI200"):
        (tmp_path / model).mkdir()
        (tmp_path / model / "pmc_perf.csv").write_text(WIDE + "0,0,k,1,0,5\n")
    assert column(tmp_path, "imbalance", imbalance=True, workload="MI200") == {"k": 1}


def test_a_sibling_that_alone_is_compressed_still_nests(process):
    expected, hsa = column(process, "self"), process / "77_hsa_api_trace.csv"
    hsa.with_suffix(".csv.gz").write_bytes(gzip.compress(hsa.read_bytes()))
    hsa.unlink()
    assert column(process, "self") == expected


@pytest.mark.parametrize("keywords", [{"start": "0%"}, {"skip_first": 1}])
def test_going_on_keeps_the_other_files_of_a_process(write, tmp_path, keywords):
    write("7_hip_api_trace.csv", API + "HIP_RUNTIME_API,call,7,7,1,0,5\nHIP_RUNTIME_API,call,7,7,2,9,14\n")
    for process in (7, 8):
        write(f"{process}_kernel_trace.csv", KERNELS.replace(",End_Timestamp", "") + "KERNEL_DISPATCH,1,1,k,2,55\n")
    expected = column(tmp_path / "7_hip_api_trace.csv", "count", **keywords)
    assert column(tmp_path, "count", keep_going=True, **keywords) == expected
    with pytest.warns(UserWarning) as warned:
        frames = list(flatstat.read(tmp_path, keep_going=True, **keywords))
    assert "2 unreadable files" in "".join(str(each.message) for each in warned)
    assert sum(map(len, frames)) == expected["call"]


SIZED = "Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Grid_Size\nk,1,10,20,4096\nk,2,30,50,"


def test_a_last_cell_that_may_be_cut_gives_no_value(write):
    profile = flatstat.profile(write("cut.csv", SIZED + "40"), by="arg:grid_size")
    assert [row["count"] for row in profile.rows] == [1]
    assert [(notice.code, notice.lost) for notice in profile.notices] == [("damaged_rows", True)]
    assert column(write("quoted.csv", SIZED + '"4096"'), "count", by="name", metric="arg:grid_size") == {"k": 2}
    assert column(write("open.csv", SIZED + '"4096'), "count", by="name", metric="arg:grid_size") == {"k": 1}


def test_a_cut_in_a_cell_that_is_not_used_keeps_the_row(write):
    assert (column(path := write("cut.csv", SIZED + "40")), notices(path)) == ({"k": 30}, {"truncated": 1})
    assert (column(path := write("whole.csv", SIZED + "4096")), notices(path)) == ({"k": 30}, {})


def test_a_last_timestamp_counts_only_if_it_has_all_its_digits(write):
    text = API + "HIP_RUNTIME_API,f,1,1,1,2161331000000,2161331000010\nHIP_RUNTIME_API,f,1,2,2,5,2161331000005"
    assert (column(path := write("whole.csv", text)), notices(path)) == ({"f": 2161331000010}, {})
    assert (column(path := write("cut.csv", text[:-1])), notices(path)) == ({"f": 10}, {"damaged_rows": 1})


def test_a_line_past_the_limit_is_refused(write):
    with pytest.raises(FlatstatError, match=r"long\.csv: line 3: .*16,777,216 characters, which is the limit"):
        flatstat.profile(write("long.csv", SIZED + ("1" * 100_000 + ",") * 170 + "\n"))
