//! The views of `information_schema`, but for those of constraints. As in PostgreSQL they leave out
//! materialized views.

use super::{Relation, view};

pub(super) const VIEWS: &[Relation] = &[
    view(
        "schemata",
        "catalog_name name = current_database(); schema_name name = nspname;
        schema_owner name = pg_get_userbyid(nspowner); default_character_set_catalog name = NULL;
        default_character_set_schema name = NULL; default_character_set_name name = NULL; sql_path varchar = NULL",
        "FROM pg_namespace",
    ),
    view(
        "tables",
        "table_catalog name = current_database(); table_schema name = nspname; table_name name = relname;
        table_type varchar = CASE relkind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END;
        self_referencing_column_name name = NULL; reference_generation varchar = NULL;
        user_defined_type_catalog name = NULL; user_defined_type_schema name = NULL; user_defined_type_name name = NULL;
        is_insertable_into varchar = CASE WHEN relkind = 'r' AND c.oid >= 16384 THEN 'YES' ELSE 'NO' END;
        is_typed varchar = 'NO'; commit_action varchar = NULL",
        "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v')
        AND has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')",
    ),
    view(
        "columns",
        "table_catalog name = current_database(); table_schema name = nspname; table_name name = relname;
        column_name name = attname; ordinal_position int4 = attnum;
        column_default varchar = CASE attgenerated WHEN '' THEN adbin END;
        is_nullable varchar = CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END;
        data_type varchar = CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(atttypid, NULL) END;
        character_maximum_length int4 = information_schema._pg_char_max_length(atttypid, atttypmod);
        character_octet_length int4 = information_schema._pg_char_octet_length(atttypid, atttypmod);
        numeric_precision int4 = information_schema._pg_numeric_precision(atttypid, atttypmod);
        numeric_precision_radix int4 = information_schema._pg_numeric_precision_radix(atttypid, atttypmod);
        numeric_scale int4 = information_schema._pg_numeric_scale(atttypid, atttypmod);
        datetime_precision int4 = information_schema._pg_datetime_precision(atttypid, atttypmod);
        interval_type varchar = NULL; interval_precision int4 = NULL; character_set_catalog name = NULL;
        character_set_schema name = NULL; character_set_name name = NULL; collation_catalog name = NULL;
        collation_schema name = NULL; collation_name name = NULL; domain_catalog name = NULL; domain_schema name = NULL;
        domain_name name = NULL; udt_catalog name = current_database(); udt_schema name = 'pg_catalog';
        udt_name name = typname; scope_catalog name = NULL; scope_schema name = NULL; scope_name name = NULL;
        maximum_cardinality int4 = NULL; dtd_identifier name = attnum; is_self_referencing varchar = 'NO';
        is_identity varchar = CASE attidentity WHEN '' THEN 'NO' ELSE 'YES' END;
        identity_generation varchar = CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END;
        identity_start varchar = seqstart; identity_increment varchar = seqincrement; identity_maximum varchar = seqmax;
        identity_minimum varchar = seqmin; identity_cycle varchar = CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END;
        is_generated varchar = CASE attgenerated WHEN '' THEN 'NEVER' ELSE 'ALWAYS' END;
        generation_expression varchar = CASE attgenerated WHEN 's' THEN adbin END;
        is_updatable varchar = CASE WHEN relkind = 'r' AND c.oid >= 16384 THEN 'YES' ELSE 'NO' END",
        "FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        LEFT JOIN (pg_depend JOIN pg_sequence ON seqrelid = objid AND deptype = 'i')
            ON refobjid = attrelid AND refobjsubid = attnum
        WHERE relkind IN ('r', 'v') AND has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, REFERENCES')",
    ),
    view(
        "views",
        "table_catalog name = current_database(); table_schema name = schemaname; table_name name = viewname;
        view_definition varchar = definition; check_option varchar = 'NONE'; is_updatable varchar = 'NO';
        is_insertable_into varchar = 'NO'; is_trigger_updatable varchar = 'NO'; is_trigger_deletable varchar = 'NO';
        is_trigger_insertable_into varchar = 'NO'",
        "FROM pg_views",
    ),
    view(
        "sequences",
        "sequence_catalog name = current_database(); sequence_schema name = nspname; sequence_name name = relname;
        data_type varchar = format_type(seqtypid, NULL);
        numeric_precision int4 = information_schema._pg_numeric_precision(seqtypid, -1);
        numeric_precision_radix int4 = 2; numeric_scale int4 = 0; start_value varchar = seqstart;
        minimum_value varchar = seqmin; maximum_value varchar = seqmax; increment varchar = seqincrement;
        cycle_option varchar = CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END",
        "FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = seqrelid AND deptype = 'i')",
    ),
    view(
        "routines",
        "specific_catalog name = current_database(); specific_schema name = nspname;
        specific_name name = proname || '_' || p.oid; routine_catalog name = current_database();
        routine_schema name = nspname; routine_name name = proname;
        routine_type varchar = CASE prokind WHEN 'f' THEN 'FUNCTION' END;
        data_type varchar = CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(t.oid, NULL) END;
        type_udt_name name = typname; routine_body varchar = CASE lanname WHEN 'sql' THEN 'SQL' ELSE 'EXTERNAL' END;
        routine_definition varchar = prosrc; external_language varchar = upper(lanname);
        is_deterministic varchar = CASE provolatile WHEN 'i' THEN 'YES' ELSE 'NO' END;
        security_type varchar = 'INVOKER'",
        "FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_type t ON t.oid = prorettype
        JOIN pg_language l ON l.oid = prolang",
    ),
    view(
        "triggers",
        "trigger_catalog name = NULL; trigger_schema name = NULL; trigger_name name = tgname;
        event_manipulation varchar = NULL; event_object_catalog name = NULL; event_object_schema name = NULL;
        event_object_table name = NULL; action_order int4 = NULL; action_condition varchar = NULL;
        action_statement varchar = NULL; action_orientation varchar = NULL; action_timing varchar = NULL",
        "FROM pg_trigger",
    ),
];
