"""Matches ticks with thresholds in DuckDB, on a database file.

    peer.py FOLDER SECONDS SIZE...

FOLDER has highs.csv, watches.csv and, for each size of commit, SIZE.csv. For each size this prints the ticks a second
over at most SECONDS, and then the number of alerts so far.
"""

import sys
import time
from pathlib import Path

import duckdb

SCHEMA = """
CREATE TABLE highs (symbol text, high numeric(12,2));
CREATE TABLE watches (id int, subscriber text, symbol text, target numeric(12,2));
CREATE TABLE ticks (symbol text, price numeric(12,2));
CREATE TABLE price_alert (subscriber text, symbol text, price numeric(12,2));
CREATE TEMP TABLE batch (symbol text, price numeric(12,2));
CREATE TEMP TABLE risen (symbol text, price numeric(12,2), high numeric(12,2));
"""

RECORD = "TRUNCATE batch; COPY batch FROM '{file}' (HEADER false, AUTO_DETECT false); INSERT INTO ticks FROM batch"

FIND_RISEN = """
INSERT INTO risen SELECT symbol, price, high
FROM (SELECT symbol, max(price) AS price FROM batch GROUP BY symbol) LEFT JOIN highs USING (symbol)
WHERE price > coalesce(high, 0)
"""

ALERT = """
INSERT INTO price_alert SELECT w.subscriber, r.symbol, r.price
FROM risen r JOIN watches w ON w.symbol = r.symbol AND w.target <= r.price AND w.target > coalesce(r.high, 0);
MERGE INTO highs USING risen USING (symbol)
WHEN MATCHED THEN UPDATE SET high = risen.price WHEN NOT MATCHED THEN INSERT VALUES (risen.symbol, risen.price);
TRUNCATE risen
"""


def commit(database: duckdb.DuckDBPyConnection, file: Path, lines: list[bytes]) -> float:
    """Gives the seconds that it took, which leave out writing the ticks to the file."""
    file.write_bytes(b"".join(lines))
    start = time.perf_counter()
    database.begin()
    database.execute(RECORD.format(file=file))
    if database.execute(FIND_RISEN).fetchall() != [(0,)]:
        database.execute(ALERT)
    database.commit()
    return time.perf_counter() - start


def play(database: duckdb.DuckDBPyConnection, tape: Path, size: int, limit: float) -> float:
    """Gives the ticks a second. Those that are left when the time is up go in one commit."""
    lines, file = tape.read_bytes().splitlines(keepends=True), tape.with_name("batch.csv")
    done, seconds = 0, 0.0
    while done < len(lines) and seconds < limit:
        seconds += commit(database, file, lines[done : done + size])
        done += size
    commit(database, file, lines[done:])
    return done / seconds


def main(folder: Path, limit: float, sizes: list[int]) -> None:
    database = duckdb.connect(folder / "peer.duckdb")
    database.execute("SET enable_progress_bar = false")
    database.execute(SCHEMA)
    for table in ("highs", "watches"):
        database.execute(f"COPY {table} FROM '{folder / table}.csv' (HEADER false)")
    # In this order, a join skips the parts of the table that have none of its symbols.
    database.execute("CREATE OR REPLACE TABLE watches AS FROM watches ORDER BY symbol, target")
    for size in sizes:
        database.execute("CHECKPOINT")
        rate = play(database, folder / f"{size}.csv", size, limit)
        print(rate, database.execute("SELECT count(*) FROM price_alert").fetchall()[0][0])


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), [int(size) for size in sys.argv[3:]])
