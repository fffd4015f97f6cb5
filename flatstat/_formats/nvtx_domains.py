"""Keeps apart the NVTX ranges of an Nsight Systems report that have the same text in different domains."""

from flatstat._formats.sql.database import Database

_TABLE = "NVTX_EVENTS"
_DOMAIN_CREATED = 75  # an event type


def qualified_text(database: Database, text: str, process: str, is_range: str) -> str | None:
    """SQL for `domain:text`, which is null for a range of the default domain or with a text that no other domain has.

    The arguments are SQL about the row `t` of the table. The result is None if no two domains share a text.
    """
    ranges = f"FROM {_TABLE} t WHERE {is_range}"
    if not database.has(_TABLE, "domainId") or not database.value(f"SELECT 1 {ranges} AND t.domainId != 0 LIMIT 1"):
        return None
    # Each process numbers its domains in the order in which it creates them, so only their names can be compared.
    key = f"({process}) || ':' || t.domainId"
    created = f"SELECT {key} AS id, {text} AS name FROM {_TABLE} t WHERE t.eventType = {_DOMAIN_CREATED}"
    names = database.copy_keyed(created, "id")
    named = f"ifnull((SELECT d.name FROM {names} d WHERE d.id = {key}), 'domain ' || t.domainId)"
    prefix = f"CASE WHEN t.domainId != 0 THEN {named} || ':' END"
    uses = f"SELECT DISTINCT {text} AS value, ifnull({prefix}, '') {ranges}"
    shared = database.copy_keyed(f"SELECT value FROM ({uses}) GROUP BY value HAVING count(*) > 1", "value")
    if not database.count(shared):
        return None
    return f"(SELECT {prefix} || x.value FROM {shared} x WHERE x.value = {text})"
