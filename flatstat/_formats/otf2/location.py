"""What the regions of one OTF2 location are, as the native decoder asks for them."""

from flatstat._formats.otf2.definitions import Definitions, LocalDefinitions, Location, Region
from flatstat._formats.otf2.records import UNDEFINED
from flatstat._formats.reading import Reading
from flatstat._model.kinds import DEVICE_KINDS, Kind
from flatstat._model.tracks import Track

_STRING, _ATTRIBUTE, _REGION, _COMMUNICATOR, _PARAMETER, _CONTEXT = 0, 1, 3, 6, 7, 10  # what a location may map
_PARADIGMS = dict(
    enumerate(
        "unknown user compiler openmp mpi cuda measurement pthread hmpp ompss hardware gaspi upc shmem winthread "  # noqa: SIM905
        "qtthread acethread tbbthread openacc opencl mtapi sampling none hip kokkos openmp_target".split()
    )
)
_DATA_TRANSFER, _ARTIFICIAL = 30, 31
_KERNEL_ROLES = (0, 1, 2, 40, UNDEFINED)  # unknown, a function as in older files, a wrapper, and a kernel
_TAGS = 2**32 - 3  # the two above these are the copies'

Decoded = tuple[int, int, int, bool]  # as `_core.pyi` describes a region


class Meanings:
    def __init__(self, location: Location, known: Definitions, local: LocalDefinitions, reading: Reading) -> None:
        self._is_gpu, self._known, self._local, self._reading = location.is_gpu, known, local, reading
        process, name = known.process_of(location), known.text(location.name)
        self._process = known.text(known.groups[process].name) if process in known.groups else str(process)
        track = Track(self._process, "" if self._is_gpu else name, name, process, device=known.device_of(location))
        self.track, self.work_track = reading.track(track, (location, 0)), reading.track(track, (location, 1))
        self.put: Decoded = (0, 0, 0, False)
        self.get = self.put
        if self._is_gpu:
            copy = reading.category("memcpy", "copy")
            self.put = reading.name("Copy from GPU"), _TAGS + 1, copy, True
            self.get = reading.name("Copy to GPU"), _TAGS + 2, copy, True

    def region(self, sort: int, local_id: int) -> Decoded:
        key = self._local.global_id(sort, local_id)
        key = self._known.contexts.get(key, UNDEFINED) if sort == _CONTEXT else key
        if not (region := self._known.regions.get(key)):
            return 0, 0, 0, False
        paradigm = _PARADIGMS.get(region.paradigm, "unknown")
        kind = _kind_on_gpu(region, paradigm) if self._is_gpu else _kind_on_host(region, paradigm)
        name = self._reading.name(self._known.text(region.name))
        return name, key % _TAGS + 1, self._reading.category(paradigm, kind), kind in DEVICE_KINDS

    def text(self, sort: int, local_id: int) -> str:
        known, key = self._known, self._local.global_id(sort, local_id)
        if sort == _COMMUNICATOR:
            return known.communicator(key, self._process)
        return known.text(
            key if sort == _STRING else (known.attributes if sort == _ATTRIBUTE else known.parameters).get(key)
        )


def _kind_on_gpu(region: Region, paradigm: str) -> Kind:
    if region.role == _DATA_TRANSFER:
        return "copy"
    return "kernel" if region.role in _KERNEL_ROLES and paradigm not in ("user", "measurement") else "overlay"


def _kind_on_host(region: Region, paradigm: str) -> Kind:
    if region.role == _ARTIFICIAL or paradigm == "measurement":  # the tool's own work
        return "overlay"
    return "api" if paradigm in ("cuda", "hip", "opencl") else "range" if paradigm == "user" else "host"
