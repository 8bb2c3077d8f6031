// Names and values as SQL text.

/** The words that PostgreSQL's `quote_ident` quotes, and those that Tidewatch reads in a special way. */
const KEYWORDS = new Set(
  `all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case cast
  char character check coalesce collate collation column concurrently constraint create cross current_catalog
  current_date current_role current_schema current_time current_timestamp current_user dec decimal default deferrable
  desc distinct do else end except exists extract false fetch float for foreign freeze from full grant greatest group
  grouping having ilike in initially inner inout int integer intersect interval into is isnull join lateral leading
  least left like limit localtime localtimestamp national natural nchar none normalize not notnull null nullif numeric
  offset on only or order out outer overlaps overlay placing position precision primary real references returning right
  row select session_user setof similar smallint some substring symmetric table tablesample then time timestamp to
  trailing treat trim true union unique user using values varchar variadic verbose when where window with xmlattributes
  xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
  keep per stream subscribe`.split(/\s+/),
);

/** A name, in quotes unless it means the same without. */
export function quoteName(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) && !KEYWORDS.has(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** A relation's name, with its schema unless that is `public`. */
export function quoteRelation({ schema, name }: { schema: string; name: string }): string {
  // pg_catalog is searched first, so a name like one of its own needs the schema.
  const isFound = schema === "public" && !name.startsWith("pg_");
  return isFound ? quoteName(name) : `${quoteName(schema)}.${quoteName(name)}`;
}

export function quoteLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
