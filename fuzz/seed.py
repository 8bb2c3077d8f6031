#!/usr/bin/env python3
"""Writes each target's first inputs to corpus/TARGET, and the words of its parsers to corpus/TARGET.dict.

The inputs are those of seeds.txt, and others that are drawn from the tests, the examples and the manual.
"""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
LONGEST = 8192
SOURCES = {
    "application": ["compile/src"],
    "calls": ["types/src/" + part for part in ["function/library", "picture", "regex", "time"]],
    "copy": ["sql/src/parse/copy.rs", "engine/src/copy"],
    "kafka": [],
    "pgoutput": [],
    "readers": ["connect/src/read", "sql/src/bind/ddl/source/options.rs", "types/src/picture/time"],
    "schedule": ["types/src/time/schedule"],
    "sql": ["sql/src/parse", "sql/src/bind", "../fuzz/src/schema.sql"],
    "values": ["types/src/" + part for part in ["format", "json", "time", "ty.rs"]],
    "websocket": ["tidewatch/src/http/live/request.rs", "../docs/websocket.md"],
    "xslt": ["notify/src/format/xslt"],
}


def texts(*patterns: str) -> Iterator[str]:
    for pattern in patterns:
        yield from (path.read_text() for path in sorted(HERE.parent.glob(pattern)))


def statements(script: str) -> Iterator[str]:
    """Each statement, after those that define what it names."""
    defined: dict[str, str] = {}
    script = re.sub(r"^(--|#|    \w+ \w+(,|$)).*| (@|==>) .*", "", script, flags=re.M)
    for statement in filter(None, (part.strip(" ;\n") for part in re.split(r"\n(?=[A-Z])", script))):
        script = statement
        for name, definition in reversed(defined.items()):
            if re.search(rf"\b{name}\b", script):
                script = f"{definition};\n{script}"
        yield script
        if created := re.match(r"CREATE (?:[A-Z]+ )+(\w+)", statement):
            defined[created[1]] = statement


def drawn() -> Iterator[tuple[str, str]]:
    pages = ("".join(re.findall(r"```sql\n(.*?)```", page, re.S)) for page in texts("docs/*.md"))
    for script in [*pages, *texts("crates/tidewatch/tests/postgres/*/*.sql", "crates/sql/src/tests/postgres.txt")]:
        yield from (("sql", statement) for statement in statements(script))
    for answers in texts("crates/types/src/tests/*.txt"):
        for call, answer in re.findall(r"^(.* ; .*) => (.*)", answers, re.M):
            yield "calls", call
            typed = re.sub(r"^cast (\w+).* ; unknown", r"\1", call) + " ; " + answer
            yield from (("values", f"{ty}\n{text}") for ty, text in re.findall(r"(\w+) '(.*?)'(?: ;|$)", typed))
    for text in texts("docs/*.md", "crates/types/src/time/schedule/tests.rs"):
        yield from (("schedule", it) for it in re.findall(r"DTSTART[^'\"`]*", text))
        yield from (("schedule", f"DTSTART:20260105T023000 RRULE:{it}") for it in re.findall(r"FREQ=[\w=;,+-]*", text))
    for folder in ["examples/stocks", "crates/tidewatch/tests/program/compile"]:
        files = "\f".join(texts(f"{folder}/application.xml", f"{folder}/instance.xml"))
        files = re.sub(r".*XsltBaseDirectoryPath.*", "", re.sub(r"\w+\.(?i:xslt)", "stocks.xslt", files))
        yield "application", re.sub(r"^<\?.*\?>\s*|\n +", " ", files).strip()
    for tests in texts("crates/notify/src/format/xslt/tests.rs"):
        for body in re.findall(r'"(<x:(?:[^"\\]|\\.)*)"', tests, re.S):
            yield "xslt", "<x:template match='/*'>" + body.replace("\\", "") + "</x:template>"


def written() -> Iterator[tuple[str, bytes]]:
    for target, lines in re.findall(r"^\[(\w+)\]\n(.*?)(?:\n\n|\Z)", (HERE / "seeds.txt").read_text(), re.M | re.S):
        for line in lines.splitlines():
            yield target, line.encode().decode("unicode_escape").encode("latin-1")


def words(target: str) -> set[str]:
    paths = (HERE.parent / "crates" / source for source in SOURCES[target])
    found = set()
    for path in (file for top in paths for file in [top, *top.rglob("*.rs")] if file.is_file()):
        text = path.read_text()
        for literal in re.findall(r'"((?:[^"\\]|\\.)*)"', text, re.S) if path.suffix == ".rs" else [text]:
            # Lower-case words in a row are a message.
            is_prose = path.suffix == ".rs" and re.search(r"[a-z] [a-z{]", literal) and len(literal) < 150
            found |= set() if is_prose else set(re.findall(r"[!#-\[\]-~]{2,30}", literal))
    return {f" {word} " if target == "sql" else word for word in found}


def main() -> None:
    for target in SOURCES:
        (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
        entries = sorted(words(target) | {"é"})
        escaped = (re.sub(rb"[^ -~]", lambda byte: b"\\x%02x" % byte[0][0], entry.encode()) for entry in entries)
        (HERE / "corpus" / f"{target}.dict").write_bytes(b"".join(b'"%s"\n' % entry for entry in escaped))
    for target, seed in [*written(), *((target, text.encode()) for target, text in drawn())]:
        if len(seed) <= LONGEST:
            (HERE / "corpus" / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
