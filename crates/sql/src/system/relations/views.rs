//! The views of `pg_catalog`.

use super::{Relation, view};

pub(super) const VIEWS: &[Relation] = &[
    view(
        "pg_database",
        "oid oid = 5; datname name = current_database(); datdba oid = 10; encoding int4 = 6; datlocprovider char = 'c';
        datistemplate bool = false; datallowconn bool = true; datconnlimit int4 = -1; datfrozenxid oid = 0;
        datminmxid oid = 0; dattablespace oid = 1663; datcollate text = 'C'; datctype text = 'C';
        daticulocale text = NULL; datcollversion text = NULL; datacl _text = NULL",
        "",
    ),
    view(
        "pg_roles",
        "rolname name; rolsuper bool; rolinherit bool; rolcreaterole bool; rolcreatedb bool; rolcanlogin bool;
        rolreplication bool; rolconnlimit int4; rolpassword text = '********'; rolvaliduntil timestamptz;
        rolbypassrls bool; rolconfig _text = NULL; oid oid",
        "FROM pg_authid",
    ),
    view(
        "pg_user",
        "usename name = rolname; usesysid oid = oid; usecreatedb bool = rolcreatedb; usesuper bool = rolsuper;
        userepl bool = rolreplication; usebypassrls bool = rolbypassrls; passwd text = rolpassword;
        valuntil timestamptz = rolvaliduntil; useconfig _text = rolconfig",
        "FROM pg_roles WHERE rolcanlogin",
    ),
    view(
        "pg_settings",
        "name text; setting text = current_setting(name); unit text = NULL; category text = NULL;
        short_desc text = NULL; extra_desc text = NULL; context text = NULL; vartype text = NULL; source text = NULL;
        min_val text = NULL; max_val text = NULL; enumvals _text = NULL; boot_val text = NULL; reset_val text = NULL;
        sourcefile text = NULL; sourceline int4 = NULL; pending_restart bool = false",
        r#"FROM unnest("setting names"()) AS name"#,
    ),
    view(
        "pg_tables",
        "schemaname name = nspname; tablename name = relname; tableowner name = pg_get_userbyid(relowner);
        tablespace name = NULL; hasindexes bool = relhasindex; hasrules bool = relhasrules;
        hastriggers bool = relhastriggers; rowsecurity bool = relrowsecurity",
        "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r'",
    ),
    view(
        "pg_views",
        "schemaname name = nspname; viewname name = relname; viewowner name = pg_get_userbyid(relowner);
        definition text = pg_get_viewdef(c.oid)",
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v'",
    ),
    view(
        "pg_matviews",
        "schemaname name = nspname; matviewname name = relname; matviewowner name = pg_get_userbyid(relowner);
        tablespace name = NULL; hasindexes bool = relhasindex; ispopulated bool = relispopulated;
        definition text = pg_get_viewdef(c.oid)",
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm'",
    ),
    view(
        "pg_indexes",
        "schemaname name = nspname; tablename name = t.relname; indexname name = i.relname; tablespace name = NULL;
        indexdef text = pg_get_indexdef(i.oid)",
        "FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
        JOIN pg_namespace n ON n.oid = t.relnamespace",
    ),
    view(
        "pg_sequences",
        "schemaname name = nspname; sequencename name = relname; sequenceowner name = pg_get_userbyid(relowner);
        data_type regtype = seqtypid; start_value int8 = seqstart; min_value int8 = seqmin; max_value int8 = seqmax;
        increment_by int8 = seqincrement; cycle bool = seqcycle; cache_size int8 = seqcache",
        "FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace",
    ),
    view(
        "pg_stat_user_tables",
        r#"relid oid = c.oid; schemaname name = nspname; relname name; n_live_tup int8 = "row count"(c.oid)"#,
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r' AND c.oid >= 16384",
    ),
];
