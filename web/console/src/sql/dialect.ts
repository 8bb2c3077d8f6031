import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";

// Far fewer words than the standard reserves, so that a column named `value` or `id` does not look like a keyword.
const POSTGRESQL = `add aggregate all alter and any array as asc begin between by cascade case cast check column comment
  commit conflict constraint create cross current current_date current_timestamp current_user default delete desc
  disable distinct do drop else enable end except exists explain fetch filter first following foreign for from full
  function generated grant group having identity if ilike in index inner insert intersect into is join key last lateral
  left like limit login materialized natural not nothing nulls offset on or order outer over partition password policy
  preceding primary range recursive references rename replace reset returning returns revoke right role rollback row
  rows schema security select sequence set show table then to truncate unbounded union unique update using values view
  when where window with within zone second minute hour day month year`;

const TIDEWATCH = `advance changes channel clock deliveries every flush hop keep largest notification per retry rowtime
  rule schedule session sink skip smallest source stream subscribe template tumble`;

const TYPES = `bigint bigserial boolean bytea char date double int integer interval json jsonb numeric precision real
  serial smallint text time timestamp timestamptz uuid varchar`;

export const FUNCTIONS = `abs age array_agg avg bool_and bool_or ceil coalesce concat count date_bin date_trunc
  dense_rank extract first_value floor format generate_series greatest jsonb_agg jsonb_build_object jwt_claim lag
  last_value lead least length lower max min now nullif percentile_cont random rank regexp_replace round row_number
  split_part stddev string_agg substring sum to_char to_jsonb to_timestamp trim unnest upper`.split(/\s+/);

const words = (list: string): string => list.split(/\s+/).join(" ");

export const dialect = SQLDialect.define({
  ...PostgreSQL.spec,
  keywords: words(`${POSTGRESQL} ${TIDEWATCH}`),
  types: words(TYPES),
});
