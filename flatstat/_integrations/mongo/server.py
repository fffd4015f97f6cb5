"""Puts a profile in a workload's MongoDB database, and takes it out again."""

import contextlib
import re
import uuid
import warnings
from collections.abc import Iterator
from typing import Any

from flatstat._integrations.analysis_db.store import storable
from flatstat._integrations.mongo.dashboards import REGISTRY_COLLECTION, REGISTRY_DATABASE
from flatstat._io.extras import require
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.profile import FlatProfile

FORMAT_VERSION = 1
COLLECTION = "flatstat_profile"
MARK = "flatstat_format"  # a field of every document that flatstat wrote; it holds the format's version

_STAGING = re.compile(r"flatstat_staging_[0-9a-f]{32}")
_TIMEOUTS = {"serverSelectionTimeoutMS": 3000, "connectTimeoutMS": 3000, "socketTimeoutMS": 30_000}
_UNAUTHORIZED, _AUTHENTICATION_FAILED = 13, 18


class Target:
    """One workload's database on a server that has accepted us."""

    def __init__(self, client: Any, name: str) -> None:
        self.name = name
        self._database = client[name]
        self._registry = client[REGISTRY_DATABASE][REGISTRY_COLLECTION]

    def check(self) -> None:
        """Refuses to go on where publishing would fail for lack of access, or replace what is not ours."""
        self._registry.find_one({"name": self.name})
        if self._database[COLLECTION].find_one({MARK: {"$exists": False}}):
            raise FlatstatError(
                f"{self.name}: the collection {COLLECTION} holds documents that flatstat did not write; rename it first"
            )

    def publish(self, profile: FlatProfile) -> None:
        """Fills a new collection and renames it over the old one, so that readers see one or the other, whole."""
        if not profile.rows:
            raise FlatstatError(f"the profile has no rows, so {self.name} was left as it is")
        staging = self._database[f"flatstat_staging_{uuid.uuid4().hex}"]
        try:
            staging.insert_many(_documents(profile))
            if staging.count_documents({}) != len(profile.rows):
                raise FlatstatError(f"{self.name}: another flatstat is changing this database; try again")
            self._registry.update_one({"name": self.name}, {"$setOnInsert": {MARK: FORMAT_VERSION}}, upsert=True)
            self.check()
            staging.rename(COLLECTION, dropTarget=True)
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to report
                staging.drop()
                self._unregister_if_empty()
            raise
        self._drop_leftovers()

    def unpublish(self) -> int:
        """Removes what flatstat wrote, and gives the number of rows."""
        collection = self._database[COLLECTION]
        ours = {MARK: {"$exists": True}}
        rows: int = collection.count_documents(ours)
        if rows and collection.count_documents({}) == rows:
            collection.drop()
        elif rows:
            collection.delete_many(ours)
        self._drop_leftovers()
        self._unregister_if_empty()
        return rows

    def _drop_leftovers(self) -> None:
        """Drops the staging collections that a killed publish has left behind."""
        for name in filter(_STAGING.fullmatch, self._database.list_collection_names()):
            self._database.drop_collection(name)

    def _unregister_if_empty(self) -> None:
        """Removes our registry entry, unless the database holds counters that were imported later and need it."""
        if not self._database.list_collection_names():
            self._registry.delete_many({"name": self.name, MARK: {"$exists": True}})


@contextlib.contextmanager
def connect(uri: str, password: str | None, database: str) -> Iterator[Target]:
    """Logs in. No error from here holds the URI or the password, and none is chained to one that might."""
    pymongo = require("pymongo", "mongo", "MongoDB")
    options = {name: value for name, value in _TIMEOUTS.items() if f"{name.lower()}=" not in uri.lower()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)  # or a mistyped option, such as that for TLS, is ignored
            client = pymongo.MongoClient(uri, **options, **({"password": password} if password else {}))
    except (pymongo.errors.PyMongoError, ValueError, TypeError, OSError, UserWarning):
        raise UsageError(
            "--uri has an error, an unknown option, or a file or SRV record that is missing; "
            "its form is mongodb://USER@HOST:PORT/?OPTION=VALUE"
        ) from None
    servers = ", ".join(sorted(f"{host}:{port}" for host, port in client.topology_description.server_descriptions()))
    try:
        with client:
            _log_in(client)
            yield Target(client, database)
    except pymongo.errors.PyMongoError as error:
        cause = _cause(error, pymongo.errors, database)
        raise FlatstatError(f"MongoDB at {servers}: {cause.replace(password, '***') if password else cause}") from None


def _log_in(client: Any) -> None:
    try:
        client.admin.command("ping")
    except ValueError:
        raise FlatstatError("the password has a character that MongoDB does not allow") from None


def _cause(error: Any, errors: Any, database: str) -> str:
    code = getattr(error, "code", None)
    if code == _AUTHENTICATION_FAILED:
        return "the user or the password is wrong"
    if code == _UNAUTHORIZED:
        return f"access denied; --uri must name a user with the role readWrite on {database} and {REGISTRY_DATABASE}"
    if isinstance(error, errors.BulkWriteError):  # whose text quotes whole documents
        failures = error.details.get("writeErrors") or error.details.get("writeConcernErrors") or [{}]
        return str(failures[0].get("errmsg", "a write failed"))
    text = re.split(r" \(configured timeouts|, Timeout: |, full error: ", str(error))[0]
    return f"cannot be reached ({text})" if isinstance(error, errors.ConnectionFailure) else text


def _documents(profile: FlatProfile) -> Iterator[dict[str, object]]:
    # In a query a dot leads into a nested document, so `p99.9` could not be asked for.
    fields = {column: str(storable(column)).replace(".", "_") for column in profile.columns}
    if len(set(fields.values())) < len(fields):
        raise UsageError("two columns differ only in a dot, which MongoDB's field names cannot hold; leave one out")
    for index, row in enumerate(profile.rows):
        yield {
            "index": index,
            **{field: storable(row[column]) for column, field in fields.items()},
            MARK: FORMAT_VERSION,
        }
