"""Writes the sample analysis database, in schema 1.2.0: python sample_traces/make_database.py [FOLDER]

As with rocprofiler-compute, its dispatches come from another, shorter run than the trace.
"""

import contextlib
import json
import sqlite3
import sys
from pathlib import Path
from typing import NamedTuple

from simulation import FLUX, KERNELS, PACK, REDUCE, UPDATE, simulate

_KERNEL = "kernel_uuid INTEGER NOT NULL REFERENCES compute_kernel (kernel_uuid)"
_WORKLOAD = "workload_id INTEGER NOT NULL REFERENCES compute_workload (workload_id)"
_KEY = "INTEGER NOT NULL PRIMARY KEY"
_SCHEMA = f"""
PRAGMA page_size = 1024;
CREATE TABLE compute_metadata (id {_KEY}, compute_version VARCHAR, git_version VARCHAR, schema_version VARCHAR);
CREATE TABLE compute_workload (workload_id {_KEY}, name VARCHAR, sub_name VARCHAR, sys_info_extdata JSON,
    roofline_bench_extdata JSON, profiling_config_extdata JSON);
CREATE TABLE compute_kernel (kernel_uuid {_KEY}, {_WORKLOAD}, kernel_name VARCHAR);
CREATE TABLE compute_dispatch (dispatch_uuid {_KEY}, {_KERNEL}, dispatch_id INTEGER, gpu_id INTEGER,
    start_timestamp INTEGER, end_timestamp INTEGER);
CREATE TABLE compute_metric_definition (metric_uuid {_KEY}, {_WORKLOAD}, name VARCHAR, metric_id VARCHAR,
    description TEXT, table_name VARCHAR, sub_table_name VARCHAR, unit VARCHAR);
CREATE TABLE compute_metric_value (value_uuid {_KEY},
    metric_uuid INTEGER NOT NULL REFERENCES compute_metric_definition (metric_uuid), {_KERNEL},
    value_name VARCHAR, value FLOAT);
CREATE TABLE compute_roofline_data (roofline_uuid {_KEY}, {_KERNEL}, total_flops FLOAT, l1_cache_data FLOAT,
    l2_cache_data FLOAT, hbm_cache_data FLOAT);
CREATE TABLE compute_pcsampling (pc_sampling_uuid {_KEY}, {_KERNEL}, source VARCHAR, instruction VARCHAR,
    count INTEGER, "offset" INTEGER, count_issue INTEGER, count_stall INTEGER, stall_reason JSON);
CREATE VIEW compute_kernel_view AS
    SELECT kernel_uuid, workload_id, name AS workload_name, kernel_name, count(*) AS dispatch_count,
        sum(duration) AS duration_ns_sum, min(duration) AS duration_ns_min, max(duration) AS duration_ns_max,
        avg(CASE WHEN place IN ((calls + 1) / 2, (calls + 2) / 2) THEN duration END) AS duration_ns_median,
        avg(duration) AS duration_ns_mean
    FROM (SELECT kernel_uuid, end_timestamp - start_timestamp AS duration,
            count(*) OVER (PARTITION BY kernel_uuid) AS calls,
            row_number() OVER (PARTITION BY kernel_uuid ORDER BY end_timestamp - start_timestamp) AS place
        FROM compute_dispatch)
    JOIN compute_kernel USING (kernel_uuid) JOIN compute_workload USING (workload_id) GROUP BY kernel_uuid;
CREATE VIEW compute_metric_view AS
    SELECT w.workload_id, w.name AS workload_name, kernel_uuid, kernel_name, metric_uuid, d.name AS metric_name,
        metric_id, description, table_name, sub_table_name, unit, value_uuid, value_name, value
    FROM compute_metric_value JOIN compute_metric_definition AS d USING (metric_uuid)
    JOIN compute_kernel USING (kernel_uuid) JOIN compute_workload AS w ON w.workload_id = d.workload_id;
"""

SYSTEM = {
    "workload_name": "hydro",
    "command": "./hydro",
    "gpu_model": "MI300X",
    "gpu_arch": "gfx942",
    "cu_per_gpu": 304,
}
CEILINGS = {"HBMBw": 4100.0, "L2Bw": 24000.0, "L1Bw": 33000.0, "FP32Flops": 130000.0, "FP64Flops": 68000.0}


class Roofline(NamedTuple):
    gflops: float
    l1: float  # FLOP per byte
    l2: float
    hbm: float


# Strided loads use a fraction of each cache line, so flux_kernel fills the memory bus for few operations.
ROOFLINE = {
    FLUX: Roofline(820.0, 0.19, 0.2, 0.23),
    UPDATE: Roofline(1150.0, 0.125, 0.25, 0.62),
    REDUCE: Roofline(95.0, 0.06, 0.11, 0.125),
    PACK: Roofline(31.0, 0.04, 0.06, 0.083),
}


class Metric(NamedTuple):
    id: str
    name: str
    unit: str
    description: str
    peak: float | None
    values: tuple[float, ...]  # in the order of KERNELS


_TABLES = {
    "2": ("System Speed-of-Light", "System Speed-of-Light"),
    "4": ("Roofline", "Roofline Performance Rates"),
    "7": ("Wavefront", "Wavefront Launch Stats"),
}
_BANDWIDTHS = tuple(round(ROOFLINE[kernel].gflops / ROOFLINE[kernel].hbm, 1) for kernel in KERNELS)
METRICS = (
    Metric("2.1.11", "VALU Utilization", "Percent", "Time with the vector ALU busy.", 100, (6.8, 21.4, 4.1, 1.9)),
    Metric("2.1.16", "IPC", "Instructions per cycle", "Instructions issued in a cycle.", 5, (0.11, 0.42, 0.19, 0.06)),
    Metric("2.1.17", "Wavefront Occupancy", "Wavefronts", "Resident wavefronts.", 9728, (1010, 3900, 870, 7400)),
    Metric("2.1.22", "L2 Cache Hit Rate", "Percent", "Requests that hit in the L2.", 100, (13.0, 59.7, 12.0, 27.7)),
    Metric("4.1.10", "HBM Bandwidth", "Gb/s", "Bytes moved to and from HBM.", CEILINGS["HBMBw"], _BANDWIDTHS),
    Metric("7.1.5", "VGPRs", "Registers", "Vector registers allocated.", None, (64, 64, 64, 64)),
)

# Kernel, source line, instruction, samples that issued, and stalled samples by reason.
PC_SAMPLES = (
    (FLUX, "flux.hip:85", "global_load_dwordx2 v[4:5], v[2:3], off", 160, {"ARBITER_WIN_EX_STALL": 1240}),
    (FLUX, "flux.hip:87", "s_waitcnt vmcnt(0)", 40, {"WAITCNT": 6100, "NO_INSTRUCTION_AVAILABLE": 20}),
    (FLUX, "flux.hip:91", "v_fma_f64 v[6:7], v[4:5], v[8:9], v[6:7]", 310, {"ALU_DEPENDENCY": 170}),
    (FLUX, "flux.hip:96", "global_store_dwordx2 v[0:1], v[6:7], off", 90, {"ARBITER_WIN_EX_STALL": 260}),
    (UPDATE, "update.hip:24", "s_waitcnt vmcnt(1)", 30, {"WAITCNT": 410}),
    (UPDATE, "update.hip:25", "v_fma_f64 v[2:3], v[4:5], s[6:7], v[2:3]", 380, {"ALU_DEPENDENCY": 140}),
    (REDUCE, "block_reduce.hpp:132", "s_barrier", 12, {"BARRIER_WAIT": 190}),
)


def _metric_values(metric: Metric, value: float) -> dict[str, float]:
    if metric.peak is None:
        return {"Avg": value, "Min": value, "Max": value}
    if metric.id.startswith("4."):
        return {"Value": value, "Peak (Empirical)": metric.peak}
    return {"Avg": value, "Peak": metric.peak, "Pct of Peak": round(100 * value / metric.peak, 2)}


def tables() -> dict[str, list[tuple[object, ...]]]:
    """The rows of each table, without their primary keys, which count from 1."""
    uuids = {name: uuid for uuid, name in enumerate(KERNELS, 1)}
    dispatches = [call for call in simulate(seed=5, steps=50) if call.grid]
    return {
        "compute_metadata": [("3.4.0", "sample", "1.2.0")],
        "compute_workload": [("hydro", "MI300X", json.dumps(SYSTEM), json.dumps(CEILINGS), "{}")],
        "compute_kernel": [(1, name) for name in KERNELS],
        "compute_dispatch": [
            (uuids[call.name], index, 0, call.start, call.end) for index, call in enumerate(dispatches)
        ],
        "compute_metric_definition": [
            (1, metric.name, metric.id, metric.description, *_TABLES[metric.id[0]], metric.unit) for metric in METRICS
        ],
        "compute_metric_value": [
            (metric_uuid, kernel_uuid, *pair)
            for metric_uuid, metric in enumerate(METRICS, 1)
            for kernel_uuid, value in enumerate(metric.values, 1)
            for pair in _metric_values(metric, value).items()
        ],
        "compute_roofline_data": [(uuids[name], *point) for name, point in ROOFLINE.items()],
        "compute_pcsampling": [
            (
                uuids[name],
                source,
                text,
                issued + sum(why.values()),
                64 * index,
                issued,
                sum(why.values()),
                json.dumps(why),
            )
            for index, (name, source, text, issued, why) in enumerate(PC_SAMPLES)
        ],
    }


def main(folder: Path) -> None:
    path = folder / "analysis.db"
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_SCHEMA)
        for table, rows in tables().items():
            connection.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(rows[0])})", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
