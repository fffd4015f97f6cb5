import shutil
from collections import Counter

import _otf2
import numpy as np
import otf2
import pytest
from otf2_archives import archive, solver
from tracing import column

import flatstat
from flatstat._session import session


@pytest.fixture
def anchor(tmp_path):
    return solver(tmp_path / "run")


def notices(*inputs, **options):
    return {notice.code: notice for notice in flatstat.profile(*inputs, **options).notices}


def by_the_library(anchor):
    """The count and total of each name, in ticks."""
    counts, totals, stacks = Counter(), Counter(), {}
    with otf2.reader.open(str(anchor)) as reader:
        for location, event in reader.events:
            if isinstance(event, otf2.events.Enter):
                stacks.setdefault(location, []).append(event.time)
            elif isinstance(event, otf2.events.Leave):
                counts[event.region.name] += 1
                totals[event.region.name] += event.time - stacks[location].pop()
    return counts, totals


def test_kinds_ranks_and_devices(anchor):
    expected = {}
    for rank in (0, 1):
        waits = (42, 22)[rank]
        host = {("iteration", "range"): 95 - waits, ("cuLaunchKernel", "api"): 5, ("MPI_Allreduce", "host"): waits}
        expected |= {(*key, rank, ""): time for key, time in (host | {("smooth", "host"): 11}).items()}
        expected |= {("stencil", "kernel", rank, str(rank + 2)): 45, ("Copy to GPU", "copy", rank, str(rank + 2)): 3}
    assert column("self", anchor, by="name,kind,rank,device") == expected
    assert column("max", anchor, kind="kernel") == {"stencil": 25}  # the two overlap, and do not nest
    assert notices(anchor) == {}
    assert notices(anchor.parent).keys() == {"files_chosen"}


def test_the_title_names_the_anchor(anchor):
    assert flatstat.profile(anchor.parent).title == str(anchor)


def test_arguments(anchor):
    assert column("max", anchor, metric="arg:bytes") == {"MPI_Allreduce": 24, "Copy to GPU": 4096}
    groups = {"MPI_COMM_WORLD": 2, "MPI_COMM_SELF of MPI Rank 0": 1, "MPI_COMM_SELF of MPI Rank 1": 1}
    assert column("count", anchor, include="MPI", by="arg:communicator") == groups
    for keys, values in [
        ("arg:INT8,arg:UINT16,arg:INT32,arg:FLOAT", ("-3", "300", "-5", "0.5")),
        ("arg:DOUBLE,arg:STRING,arg:UINT64,arg:level", ("0.1", "fine", str(2**40), "-2")),
    ]:
        assert column("count", anchor, kind="range", by=keys) == {values: 2}


def test_a_step_holds_the_calls_of_all_locations_of_its_rank(anchor):
    assert column("count", anchor, by="step", step="smooth") == {"smooth": 2, "": 14}
    assert column("count", anchor, by="step,rank", step="iteration") == {("iteration", 0): 8, ("iteration", 1): 8}


def test_collectives_are_matched_by_communicator(anchor, run_json):
    rows = run_json("stragglers", anchor)["rows"]
    assert [(row["rank"], row["calls"], row["caused"]) for row in rows] == [(1, 1, 30), (0, 1, 0)]


def test_workers_share_the_locations(anchor, monkeypatch):
    alone = column("total", anchor, by="name,rank,thread", jobs=1)
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    assert column("total", anchor, by="name,rank,thread", jobs=2) == alone


def test_mapped_ids_and_a_drifting_clock_agree_with_the_library(tmp_path):
    random = np.random.default_rng(3)
    with archive(tmp_path / "run") as out:
        regions = [out.region(f"f{index}") for index in range(4)]
        for mode in (_otf2.ID_MAP_DENSE, _otf2.ID_MAP_SPARSE):
            thread, time = out.location(f"process {mode.value}"), 2**60
            for index in random.integers(0, 4, 300).tolist():
                for record in (thread.enter, thread.leave):
                    record(time := time + int(random.integers(1, 10**6)), regions[index])
            mapping = _otf2.IdMap_Create(mode, 3)
            for local, mapped in enumerate((2, 0, 1)):
                _otf2.IdMap_AddIdPair(mapping, local, mapped)
            _otf2.DefWriter_WriteMappingTable(thread._def_handle, _otf2.MAPPING_REGION, mapping)
            for at, offset in (10**7, -500), (10**8, 90_000), (2 * 10**8, -40_000):
                _otf2.DefWriter_WriteClockOffset(thread._def_handle, 2**60 + at, offset, 0.0)
    anchor = tmp_path / "run" / "traces.otf2"
    assert (column("count", anchor), column("total", anchor)) == by_the_library(anchor)


def test_several_chunks_of_ticks_and_a_cut(tmp_path):
    with archive(tmp_path / "run", resolution=2_500_000_000) as out:
        thread, region = out.location("Process"), out.region("f")
        handle, reference = thread._handle, region._ref
        thread.enter(0, region)
        for call in range(17_000):  # more than a chunk
            _otf2.EvtWriter_Leave(handle, None, call * 50 + 25, reference)
            _otf2.EvtWriter_Enter(handle, None, call * 50 + 50, reference)
        thread.leave(17_000 * 50 + 25, region)
    anchor, events = tmp_path / "run" / "traces.otf2", tmp_path / "run" / "traces" / "0.evt"
    assert column("total", anchor) == {"f": 17_001 * 10}
    assert "34,002 for 2" in notices(anchor)["event_count"].message  # the writer has counted only its own two
    events.write_bytes(events.read_bytes()[:-6])
    assert column("count", anchor) == {"f": 17_000}
    assert notices(anchor).keys() == {"truncated", "unfinished_slices"}


@pytest.mark.parametrize(("file", "code"), [("1.evt", "missing_event_files"), ("1.def", "missing_definitions")])
def test_a_missing_file_is_a_loss(anchor, file, code):
    (anchor.with_suffix("") / file).unlink()
    assert notices(anchor)[code].lost
    assert file in notices(anchor)[code].message
    assert column("count", anchor, by="rank", include="iteration") == {1: 1}


def test_unlisted_locations_are_not_read_and_unknown_events_are_said(anchor):
    events = anchor.with_suffix("") / "0.evt"
    shutil.copy(events, events.with_name("99.evt"))
    events.write_bytes(events.read_bytes()[:-2] + b"\xc8\x02ab\x02\x01")
    assert column("count", anchor.parent, include="iteration") == {"iteration": 2}
    assert notices(anchor).keys() == {"unknown_events", "event_count"}


@pytest.mark.parametrize(("at", "byte", "cause"), [(1, 0x23, "big-endian"), (28, 2, "SION"), (29, 2, "compressed")])
def test_other_variants_are_refused(anchor, at, byte, cause):
    content = bytearray(anchor.read_bytes())
    content[at] = byte
    anchor.write_bytes(content)
    with pytest.raises(flatstat.FlatstatError, match=rf"traces\.otf2: .*{cause}"):
        flatstat.profile(anchor.parent)


def test_an_archive_without_its_parts_is_refused(anchor):
    with pytest.raises(flatstat.FlatstatError, match=r"0\.evt: .*give its anchor, .*traces\.otf2"):
        flatstat.profile(anchor.with_suffix("") / "0.evt")
    shutil.rmtree(anchor.with_suffix(""))
    with pytest.raises(flatstat.FlatstatError, match="event files of this OTF2 archive are missing"):
        flatstat.profile(anchor)
    anchor.with_suffix(".def").write_bytes(anchor.with_suffix(".def").read_bytes()[:-9])
    with pytest.raises(flatstat.FlatstatError, match=r"traces\.def: .*cut short"):
        flatstat.profile(anchor)


@pytest.mark.parametrize("name", ["traces.def", "traces/0.evt"])
def test_damage_gives_rows_or_an_error(anchor, name):
    path, random, outcomes = anchor.parent / name, np.random.default_rng(4), set()
    whole = path.read_bytes()
    for _ in range(30):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(0, len(whole), 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            outcomes |= notices(anchor, by="name,rank,arg:communicator").keys()
        except flatstat.FlatstatError:
            outcomes.add("error")
    assert outcomes & {"error", "truncated"}


def test_keys_lists_every_argument(anchor):
    listed = {row["key"] for row in flatstat.keys(anchor).rows}
    assert listed >= {"arg:bytes", "arg:communicator", "arg:level", "arg:STRING", "arg:INT8"}
