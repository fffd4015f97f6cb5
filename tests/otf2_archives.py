"""Writes small OTF2 archives with the library's own writer."""

import contextlib

import otf2
from otf2 import GroupType, LocationGroupType, LocationType, Paradigm, RegionRole, Type


class Archive:
    def __init__(self, writer):
        self.writer, self.definitions = writer, writer.definitions
        self.node = self.definitions.system_tree_node("node")

    def location(self, process, name="Master thread", **more):
        group = self.definitions.location_group(process, system_tree_parent=self.node)
        return self.writer.event_writer_from_location(self.definitions.location(name, group=group, **more))

    def stream(self, thread, name):
        creator = thread._location.group
        group = self.definitions.location_group(
            f"Context of {creator.name}",
            location_group_type=LocationGroupType.ACCELERATOR,
            system_tree_parent=self.node,
            creating_location_group=creator,
        )
        location = self.definitions.location(name, group=group, type=LocationType.ACCELERATOR_STREAM)
        return self.writer.event_writer_from_location(location)

    def region(self, name, paradigm=Paradigm.COMPILER, role=RegionRole.FUNCTION):
        return self.definitions.region(name, paradigm=paradigm, region_role=role)


@contextlib.contextmanager
def archive(folder, resolution=10**9):
    with otf2.writer.open(str(folder), timer_resolution=resolution, chunk_size_events=1 << 18) as writer:
        yield Archive(writer)


def solver(folder):
    """Two MPI ranks, defined in the reverse of their order. Each has a second thread and a GPU."""
    with archive(folder) as out:
        known, threads = out.definitions, [out.location(f"MPI Rank {rank}") for rank in (1, 0)][::-1]
        mains = [thread._location for thread in threads]
        known.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=mains)
        both = known.group("both", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=[0, 1])
        alone = known.group("alone", group_type=GroupType.COMM_SELF, paradigm=Paradigm.MPI, members=[])
        world, own = known.comm("MPI_COMM_WORLD", both), known.comm("MPI_COMM_SELF", alone)
        window, level = known.rma_win("gpu", world), known.parameter("level", parameter_type=otf2.ParameterType.INT64)
        values = {
            "INT8": -3,
            "UINT16": 300,
            "INT32": -5,
            "FLOAT": 0.5,
            "DOUBLE": 0.1,
            "STRING": "fine",
            "UINT64": 2**40,
        }
        attributes = {known.attribute(sort, type=getattr(Type, sort)): value for sort, value in values.items()}
        step, reduce = out.region("iteration", Paradigm.USER), out.region("MPI_Allreduce", Paradigm.MPI)
        launch, kernel = out.region("cuLaunchKernel", Paradigm.CUDA), out.region("stencil", Paradigm.CUDA)
        for rank, thread in enumerate(threads):
            thread.enter(100, step, attributes=attributes)
            thread.parameter_int(100, level, -2)
            thread.enter(110, launch)
            thread.leave(115, launch)
            for start, end, communicator in (120 + 30 * rank, 160, world), (170, 172 + 10 * rank, own):
                thread.enter(start, reduce)
                thread.mpi_collective_end(end, otf2.CollectiveOp.ALLREDUCE, communicator, 2**32 - 1, 8, 16)
                thread.leave(end, reduce)
            thread.leave(200, step)
            worker = out.location(f"MPI Rank {rank}", "OMP thread 1")
            context = known.calling_context(out.region("smooth"), None, None)
            worker.calling_context_enter(130, context, 1)
            worker.calling_context_leave(141, context)
            stream = out.stream(thread, f"CUDA[{rank + 2}:7]")
            stream.rma_get(101, window, 0, 4096, 42)
            stream.rma_op_complete_blocking(104, window, 42)
            for time, record in (120, stream.enter), (125, stream.enter), (140, stream.leave), (150, stream.leave):
                record(time, kernel)
    return folder / "traces.otf2"
