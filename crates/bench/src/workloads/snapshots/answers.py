"""Times queries in DuckDB, on tables in memory.

    answers.py RUNS SCHEMA QUERY...

The working folder has TABLE.tsv, in the text format of COPY, for each table of SCHEMA. For each query this prints a
line of JSON: the median of its times in seconds, and its rows as text.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import duckdb


def main(runs: int, schema: str, queries: list[str]) -> None:
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    database.execute(schema)
    for file in Path().glob("*.tsv"):
        database.execute(f"COPY {file.stem} FROM '{file}' (DELIMITER '\t', HEADER false, AUTO_DETECT false)")
    for query in queries:
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            rows = database.execute(query).fetchall()
            times.append(time.perf_counter() - start)
        texts = [[None if value is None else str(value) for value in row] for row in rows]
        print(json.dumps([statistics.median(times), texts]))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
