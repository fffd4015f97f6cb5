"""Writes the same content in each schema of rocprofiler-compute's analysis database."""

import contextlib
import json
import sqlite3
from dataclasses import dataclass, field

from flatstat._model.profile import Detail, FlatProfile

VERSIONS = ("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "2.0.0", "2.2.0", "3.0.0")

GEMM = "void blas::gemm<float, 4>(float*, int)"
COPY = "__amd_rocclr_copyBuffer"
SOL = "System Speed-of-Light"


@dataclass
class Kernel:
    name: str
    durations: tuple = (100,)
    roofline: tuple | None = None
    metrics: dict = field(default_factory=dict)  # (id, table, name) -> {heading: value}
    samples: tuple = ()  # source, instruction, count, {reason: count}


@dataclass
class Workload:
    kernels: list
    name: str = "app"
    model: str = "MI300X"
    architecture: str = "gfx942"


def usual_workload(scale=1, **labels):
    def metrics(busy):
        return {
            ("2.1.11", SOL, "VALU Utilization"): {"Avg": busy * scale, "Peak": 100.0, "Pct of Peak": busy},
            ("4.1.10", "Roofline", "HBM Bandwidth"): {"Value": 30 * busy, "Peak (Empirical)": 4000.0},
        }

    samples = (
        ("gemm.hip:10", "v_fma_f32", 20, {"ALU_DEPENDENCY": 5}),
        ("gemm.hip:12", "s_waitcnt", 90, {"BARRIER_WAIT": 9, "WAITCNT": 70}),
        ("gemm.hip:15", "s_endpgm", 3, None),
    )
    durations = tuple(scale * each for each in (900, 100, 301, 200))
    gemm = Kernel(GEMM, durations, (800.0 * scale, 0.1, 0.2, 0.4), metrics(40.0), samples)
    return Workload([gemm, Kernel(COPY, (7 * scale, 50 * scale, 9 * scale), None, metrics(2.0))], **labels)


def two_architectures():
    return [usual_workload(), usual_workload(3, model="MI200", architecture="gfx90a")]


def build(path, workloads=None, version="1.2.0"):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("BEGIN")
        writer = _Writer(connection, version)
        for workload in workloads or [usual_workload()]:
            writer.workload(workload)
        # As in 1.1.0 and 1.2.0, whose view multiplies the counts, this one must not be believed.
        connection.execute("CREATE VIEW compute_kernel_view AS SELECT 1 AS kernel_uuid, 999 AS dispatch_count")
    return path


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def traced(*names, kinds=("kernel",), keys=("name",), **cells):
    """A profile with a row for each name. A tuple of names makes one row that merges them."""
    rows, details = [], []
    for index, name in enumerate(names, 1):
        merged = name if isinstance(name, tuple) else (name,)
        statistics = {"count": index, "total": 1000 * index, "p50": 10.5 * index, "p99.9": 20 * index, "unit": "ns"}
        rows.append({"name": merged[0], **statistics, **cells})
        on_device = not {"kernel", "copy", "comm"}.isdisjoint(kinds)
        details.append(Detail(frozenset(kinds), lambda: None, merged if on_device else ()))
    return FlatProfile(keys, tuple(rows[0]) if rows else keys, rows, details, (), (50.0, 99.9), title="made.proto")


class _Writer:
    """Creates each table from its first row, so that a schema is told by the rows that it is given."""

    def __init__(self, connection, version):
        self.connection, self.version = connection, version
        self.clock = 150_244_885_871_614
        self.known = {}

    def add(self, table, key, **cells):
        names = ", ".join(f'"{name}"' for name in cells)
        self.connection.execute(f"CREATE TABLE IF NOT EXISTS compute_{table} ({key} INTEGER PRIMARY KEY, {names})")
        statement = f"INSERT INTO compute_{table} VALUES (NULL{', ?' * len(cells)})"
        return self.connection.execute(statement, list(cells.values())).lastrowid

    def once(self, table, key, **cells):
        identity = (table, *cells.values())
        if identity not in self.known:
            self.known[identity] = self.add(table, key, **cells)
        return self.known[identity]

    def workload(self, workload):
        self.add("metadata", "id", compute_version="3.4.0", git_version="0", schema_version=self.version)
        workload_id = self.add(
            "workload",
            "workload_id",
            name=workload.name,
            sub_name=workload.model,
            sys_info_extdata=json.dumps({"gpu_arch": workload.architecture, "gpu_memory": float("nan")}),
            roofline_bench_extdata='{"HBMBw": 4000.0, "L2Bw": NaN, "LDSBw": 9.0, "FP32Flops": 1e5, "I8Ops": 7.0}',
            profiling_config_extdata="null",
        )
        for kernel in workload.kernels:
            by_name = by_id = {"workload_id": workload_id, "kernel_name": kernel.name}
            if self.version >= "1.1":
                short = {"short_name": None} if self.version >= "3" else {}
                by_id = {"kernel_uuid": self.add("kernel", "kernel_uuid", **by_name, **short)}
            owner = by_id if self.version >= "1.2" else by_name
            self.dispatches(kernel, by_id)
            self.roofline(kernel, owner)
            self.metrics(kernel, workload_id, by_id, kernel is workload.kernels[0])
            (self.samples if self.version < "2" else self.normalised_samples)(kernel, owner)

    def dispatches(self, kernel, owner):
        for index, duration in enumerate(kernel.durations):
            times = {"start_timestamp": self.clock, "end_timestamp": self.clock + duration}
            times = times if self.version >= "1.1" else {"duration": duration}
            self.add("dispatch", "dispatch_uuid", **owner, dispatch_id=index, gpu_id=index % 2, **times)
            self.clock += 10**6

    def roofline(self, kernel, owner):
        if kernel.roofline:
            flops, l1, l2, hbm = kernel.roofline
            cells = {"total_flops": flops, **({"l0_cache_data": 99.0} if self.version >= "1.4" else {})}
            cells |= {"l1_cache_data": l1, "l2_cache_data": l2, "hbm_cache_data": hbm}
            cells |= {"kernel_rank": 1, "dispatch_count": 999} if self.version >= "3" else {}
            self.add(
                "kernel_roofline_data" if self.version >= "1.3" else "roofline_data", "roofline_uuid", **owner, **cells
            )

    def metrics(self, kernel, workload_id, by_id, is_first):
        owner = by_id if self.version == "1.1.0" else {"workload_id": workload_id}
        for (metric_id, table, name), values in kernel.metrics.items():
            uuid = self.once(
                "metric_definition" if self.version >= "1.2" else "metric",
                "metric_uuid",
                **owner,
                name=name,
                metric_id=metric_id,
                description="About\n it.",
                table_name=table,
                sub_table_name=table,
                unit="Percent",
            )
            for heading, value in values.items():
                if self.version >= "1.2":
                    values_table = "kernel_metric_value" if self.version >= "1.3" else "metric_value"
                    self.add(values_table, "value_uuid", metric_uuid=uuid, **by_id, value_name=heading, value=value)
                elif self.version == "1.1.0" or is_first:
                    self.add("value", "value_uuid", metric_uuid=uuid, value_name=heading, value=value)

    def samples(self, kernel, owner):
        for offset, (source, instruction, count, reasons) in enumerate(kernel.samples):
            cells = {"source": source, "instruction": instruction, "count": count, "offset": offset}
            self.add("pcsampling", "pc_sampling_uuid", **owner, **cells, stall_reason=json.dumps(reasons))

    def normalised_samples(self, kernel, owner):
        code = {"code_object_uuid": self.once("code_object_store", "code_object_uuid", code_object_id=1)}
        if self.version >= "2.2":
            owner = {"kernel_symbol_uuid": self.add("kernel_symbol", "kernel_symbol_uuid", **code, **owner)}
        for source, instruction, count, reasons in kernel.samples:
            comment = {"comment": source} if self.version < "2.2" else {}
            line = self.add("instruction_line", "instruction_uuid", **code, **owner, instruction=instruction, **comment)
            if not comment:
                path, number = source.split(":")
                file = self.once("source_file", "source_file_uuid", file_path=path)
                place = self.once("source_line", "source_line_uuid", source_file_uuid=file, line_number=int(number))
                self.add("instruction_source_line", "link_uuid", instruction_uuid=line, source_line_uuid=place)
            state = self.add("pc_sample_state", "state_uuid", instruction_uuid=line, total_count=count, stall_count=0)
            for reason, stalls in (reasons or {}).items():
                lookup = self.once("pc_sample_stall_reason_lookup", "lookup_uuid", text=reason)
                self.add("pc_sample_stall_reason", "reason_uuid", state_uuid=state, lookup_uuid=lookup, count=stalls)
