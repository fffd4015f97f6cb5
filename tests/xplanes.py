"""Writes small XPlane files with protobuf's own bindings."""

import runpy
from pathlib import Path

XSpace = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "xplane_schema.py"))["XSpace"]


class Reference(str):
    """A text that is stored as the name of a stat."""


class Space:
    def __init__(self):
        self.message = XSpace()

    def line(self, plane_name, name, line_id=1, timestamp=0):
        planes = self.message.planes
        self._plane = next((each for each in planes if each.name == plane_name), None) or planes.add(name=plane_name)
        self._line = self._plane.lines.add(id=line_id, name=name, timestamp_ns=timestamp)
        return self

    def event(self, name, start, duration, shown="", shared=None, **stats):
        """Times are in ns. `shared` are the stats of all events of this name."""
        key, metadata = self._entry(self._plane.event_metadata, name)
        metadata.display_name = shown
        event = self._line.events.add(
            metadata_id=key, offset_ps=round(start * 1000), duration_ps=round(duration * 1000)
        )
        for owner, values in (event, stats), (metadata, shared or {}):
            for stat, value in values.items():
                field = {int: "int64_value", float: "double_value", str: "str_value"}.get(type(value), "ref_value")
                value = self._entry(self._plane.stat_metadata, value)[0] if field == "ref_value" else value
                owner.stats.add(metadata_id=self._entry(self._plane.stat_metadata, stat)[0], **{field: value})
        return self

    def _entry(self, entries, name):
        key = len(entries) * 3 if len(entries) < 5 else 2**40 + len(entries)  # ids need be neither dense nor small
        entry = next((each for each in entries if each.value.name == name), None)
        entry = entry or entries.add(key=key, value={"id": key, "name": name})
        return entry.key, entry.value

    def __bytes__(self):
        return self.message.SerializeToString()

    def save(self, path):
        path.write_bytes(bytes(self))
        return path


def training():
    """Two steps, each of which launches a kernel that runs after the step has ended on the host."""
    space, details = Space(), Reference("regs:38 grid:4,2,1 block:64,1,1")
    space.line("/device:GPU:3", "Stream #7(Compute)", 7, timestamp=1000)
    space.event("gemm", 150, 30, correlation_id=1, kernel_details=details, group_id=0, occupancy=0.1)
    space.event("gemm", 350, 50, correlation_id=2, kernel_details=details, group_id=1)
    space.event("MemcpyH2D", 500, 5, correlation_id=3, memcpy_details="size:4096 dest:3")
    space.line("/device:GPU:3", "XLA Ops", -559038737, timestamp=1000).event("gemm", 150, 30).event("gemm", 350, 50)
    space.line("/host:CPU", "python3", 42, timestamp=900)
    for step, start in enumerate((100, 200)):
        space.event("train", start, 90, step_num=step).event("$model.py:9 loss", start + 5, 80)
        space.event("MatMul", start + 10, 40, shape="(float[8,8])")
        space.event("gemm", start + 20, 10, correlation_id=step + 1, kernel_details=details)
    return space.event("MemcpyH2D", 300, 7, correlation_id=3, memcpy_details="size:4096 dest:3")
