"""What a format is given to read, and where it puts what it finds besides batches."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flatstat._formats.format import File
from flatstat._formats.producers import category_of
from flatstat._io.source import Source
from flatstat._model.arrays import MISSING, Array, GrowingIds
from flatstat._model.batches import Argument, Batch, Enclosing
from flatstat._model.kinds import Kind
from flatstat._model.notices import Notices, Topic
from flatstat._model.tracks import Track
from flatstat._model.vocabulary import Trait
from flatstat._query import stages
from flatstat._query.needs import Demand, Need
from flatstat._query.selecting import SelectingVocabulary
from flatstat._query.survey import KEY_SURVEY, KeySurvey


class Request(NamedTuple):
    """What a scan asks of formats. They may skip the work for all that it does not need."""

    needs: tuple[Need, ...]
    vocabulary: SelectingVocabulary
    notices: Notices
    advance: Callable[[int], None]  # is told how many more bytes have been read
    threads: int = 1
    may_restart: bool = False  # a format may then raise `OutOfOrderError` after it has yielded batches


class Reading:
    """One pass over one file, or over the few files of a group."""

    def __init__(self, files: Sequence[File], recording: int, request: Request) -> None:
        self.files, self.request, self.vocabulary = files, request, request.vocabulary
        self.format, self.selection = files[0].format, request.vocabulary.selection
        self._all_arguments = [need for need in request.needs if isinstance(need, Argument)]
        self.arguments = [each for each in self._all_arguments if each.form != "id" or each in self.format.ids]
        self.enclosing = [need for need in request.needs if isinstance(need, Enclosing)]
        self.wants_tracks = Demand.TRACKS in request.needs  # if not, `tracks` may stay empty
        self.wants_paths = Demand.PATHS in request.needs
        self.wants_steps = stages.STEPS in request.needs
        self.tracks: list[Track] = []
        self.has_serial_streams = False  # whether the kernels of one track are known to run one after another
        self.parts = 1  # how many ranks the file holds
        self.numbers: dict[int, int | None] = {}  # by part, if the format learns the ranks' numbers while it reads
        self.recording = recording
        self._known_tracks = GrowingIds()  # the vocabulary's id for each of `tracks`
        self._moves_tracks = False  # whether any of those differs from the reading's own
        self._track_ids: dict[tuple[Track, object], int] = {}
        self.name, self.survey = self.vocabulary.name, KeySurvey(self.vocabulary, request.needs)
        self.name_table = self.vocabulary.name_table
        self.value = functools.partial(self.vocabulary.values.id, or_other=Demand.ENDLESS_VALUES in request.needs)

    @functools.cached_property
    def source(self) -> Source:
        return self.files[0].open(self.request.advance)

    def category(self, text: str, kind: Kind | None = None, hidden: bool = False, is_frame: bool = False) -> int:
        """The id of a category. Without `kind`, the format's producers decide."""
        known = category_of(self.format.producers, text)
        if kind and kind != known.kind:
            known = known._replace(kind=kind, exceptions=())
        return self.vocabulary.category(known._replace(hidden=hidden, is_frame=is_frame or known.is_frame))

    def step(self, text: str) -> int:
        """The id of a name that the file marks as that of steps. Unless --step says what those are, it is one."""
        name = self.name(text)
        if not self.selection.step and self.vocabulary.names[name].original:
            self.vocabulary.name_traits.array[name] |= Trait.STEP
        return name

    def key(self, text: str) -> int:
        """Notes the key of an argument, for a survey or in place of a misspelt one. Gives 1 if no more are of use."""
        self.vocabulary.presence.meet_keys([text])
        return int(stages.PRESENCE not in self.request.needs and KEY_SURVEY not in self.arguments)

    def track(self, track: Track, stack: object = None) -> int:
        """The id of a track. Spans nest only within one id, so `stack` tells apart those with the same labels."""
        index = self._track_ids.setdefault((track, stack), len(self.tracks))
        if index == len(self.tracks):
            self.tracks.append(track)
            self.parts = max(self.parts, track.part + 1)
        return index

    def note(self, topic: Topic, count: int = 1, file: str = "") -> None:
        """Counts a notice, with the file as its example. A count of 0 is ignored."""
        self.request.notices.add(topic, count, file or self.files[0].name)

    def batch(self, columns: Mapping[Hashable, Array]) -> Batch:
        """A batch of these columns, in which the reading's own ids of tracks become those of the vocabulary."""
        for track in self.tracks[self._known_tracks.size :]:
            file, scope = track.file or self.files[0].name, (self.files[0].path, track.scope)
            whole = track._replace(file=file, recording=self.recording, scope=scope)
            index = self.vocabulary.track(whole)
            self._moves_tracks |= index != self._known_tracks.size
            self._known_tracks.extend([index])
        tracks = columns["track"]
        if self.wants_tracks and (self._moves_tracks or tracks.dtype != np.int32):
            tracks = self._known_tracks[tracks]
        absent = np.broadcast_to(np.int64(MISSING), len(tracks))
        return Batch(self.vocabulary, {**dict.fromkeys(self._all_arguments, absent), **columns, "track": tracks})
