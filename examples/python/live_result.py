"""Keeps a query's result current, and calls back for each row that changes.

pip install 'psycopg[binary]'
python live_result.py postgresql://admin@127.0.0.1:7432/tidewatch 'SELECT id, qty FROM orders'

The password is read from PGPASSWORD.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psycopg

Row = tuple[object, ...]


@dataclass(frozen=True)
class Change:
    """A row that entered the result has no `old`, and one that left it has no `new`."""

    old: Row | None
    new: Row | None
    columns: list[str]


class LiveResult:
    """The rows of a query as of one commit, in no order."""

    def __init__(self) -> None:
        # By their text, for a row may hold a list or a dictionary. A result may have a row twice.
        self._copies: dict[str, list[Row]] = {}

    def __iter__(self) -> Iterator[Row]:
        return (row for copies in self._copies.values() for row in copies)

    def follow(
        self,
        connection: psycopg.Connection[Row],
        query: str,
        on_commit: Callable[[list[Change]], None],
    ) -> None:
        """Runs until the connection fails. The first call back has the whole result, as new rows."""
        pending: list[Change] = []
        old: Row | None = None
        for message in connection.cursor().stream(f"SUBSCRIBE {query}".encode()):
            _commit, op, changed, row = message[0], message[1], message[2], message[3:]
            match op:
                case "snapshot" | "insert":
                    pending.append(Change(None, row, []))
                case "delete":
                    pending.append(Change(row, None, []))
                case "old":
                    old = row
                case "update" if isinstance(changed, list):
                    pending.append(Change(old, row, changed))
                case "ready" | "commit":
                    for change in pending:
                        self._apply(change)
                    on_commit(pending)
                    pending = []

    def _apply(self, change: Change) -> None:
        if change.old is not None:
            key = repr(change.old)
            self._copies[key].pop()
            if not self._copies[key]:
                del self._copies[key]
        if change.new is not None:
            self._copies.setdefault(repr(change.new), []).append(change.new)


def main(url: str, query: str) -> None:
    result = LiveResult()

    def text(row: Row | None) -> str:
        return "nothing" if row is None else " ".join(map(str, row))

    def show(changes: list[Change]) -> None:
        for change in changes:
            print(f"{text(change.old)} -> {text(change.new)} [{', '.join(change.columns)}]")
        print(f"now: {', '.join(sorted(map(text, result)))}", flush=True)

    with psycopg.connect(url, autocommit=True) as connection:
        result.follow(connection, query, show)


if __name__ == "__main__":
    main(*sys.argv[1:])
