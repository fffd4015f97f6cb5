"""Which calls are communication, and which of those are collectives."""

import re

from flatstat._model.names import base_name

_KERNEL = re.compile(r"(?:\w+::)*(?:n|r|ms)ccl")  # of NCCL, RCCL and the MSCCL within it
_POINT_TO_POINT = re.compile(r"send|recv|receive", re.IGNORECASE)
# No rank can leave one of these before all have come. Fortran's bindings have other letter cases, and a suffix.
_MPI = r"(?i:p?mpi_(?:barrier|allreduce|allgatherv?|alltoall[vw]?|reduce_scatter(?:_block)?)(?:_c|_f08)?_*)(?:\(.*)?"
_MPI_WAITING = re.compile(r"p?mpi_(?:wait|recv|sendrecv|probe|bcast|reduce|gather|scatter|win_fence)", re.IGNORECASE)
_MPI_COLLECTIVE = re.compile(_MPI)
# The names with the trait COMMUNICATION: PyTorch's ranges, RCCL's calls that share one kernel, and MPI's collectives.
ENCLOSING = re.compile(rf"nccl:.*|nccl(?:Send|Recv|AllTo[Aa]llv?)|{_MPI}")


def is_communication(name: str, kind: str) -> bool:
    return kind == "comm" or (kind == "kernel" and "ccl" in name and bool(_KERNEL.match(base_name(name))))


def is_mpi(name: str) -> bool:
    return name[:5].lower().startswith(("mpi_", "pmpi_"))


def is_mpi_collective(name: str) -> bool:
    return bool(_MPI_COLLECTIVE.fullmatch(name))


def waits_for_ranks(name: str, kind: str) -> bool:
    """Whether the length of such a call depends on when other ranks come, as that of a receive does too."""
    return is_communication(name, kind) or bool(_MPI_WAITING.match(name)) or is_mpi_collective(name)


def is_collective(name: str, kind: str, around: str) -> bool:
    """`around` is the name of the nearest span with the trait COMMUNICATION that holds the call or its launch."""
    if not is_communication(name, kind):  # a profiler may record both MPI_Barrier and the PMPI_Barrier in it
        return is_mpi_collective(name) and not is_mpi_collective(around)
    if _POINT_TO_POINT.search(around):  # one generic kernel may serve all operations
        return False
    if "SendRecv" in name and kind == "kernel":  # NCCL makes an all-to-all of sends and receives
        return around.startswith("nccl") and not around.startswith("nccl:coalesced")
    return not _POINT_TO_POINT.search(base_name(name))
