//! The tables of what Tidewatch has none of. Clients read them all the same.

use super::{Relation, table};

const fn empty(name: &'static str, oid: u32, columns: &'static str) -> Relation {
    table(name, oid, columns, |_| Vec::new())
}

#[rustfmt::skip]
pub(super) const TABLES: &[Relation] = &[
    empty("pg_default_acl", 826, "oid oid; defaclrole oid; defaclnamespace oid; defaclobjtype char; defaclacl _text"),
    empty("pg_enum", 3501, "oid oid; enumtypid oid; enumsortorder float4; enumlabel name"),
    empty("pg_event_trigger", 3466,
        "oid oid; evtname name; evtevent name; evtowner oid; evtfoid oid; evtenabled char; evttags _text"),
    empty("pg_extension", 3079,
        "oid oid; extname name; extowner oid; extnamespace oid; extrelocatable bool; extversion text; extconfig _oid;
        extcondition _text"),
    empty("pg_foreign_server", 1417,
        "oid oid; srvname name; srvowner oid; srvfdw oid; srvtype text; srvversion text; srvacl _text;
        srvoptions _text"),
    empty("pg_foreign_table", 3118, "ftrelid oid; ftserver oid; ftoptions _text"),
    empty("pg_inherits", 2611, "inhrelid oid; inhparent oid; inhseqno int4; inhdetachpending bool"),
    empty("pg_partitioned_table", 3350,
        "partrelid oid; partstrat char; partnatts int2; partdefid oid; partattrs int2vector; partclass oidvector;
        partcollation oidvector; partexprs text"),
    empty("pg_publication", 6104,
        "oid oid; pubname name; pubowner oid; puballtables bool; pubinsert bool; pubupdate bool; pubdelete bool;
        pubtruncate bool; pubviaroot bool"),
    empty("pg_publication_namespace", 6237, "oid oid; pnpubid oid; pnnspid oid"),
    empty("pg_publication_rel", 6106, "oid oid; prpubid oid; prrelid oid; prqual text; prattrs int2vector"),
    empty("pg_range", 3541,
        "rngtypid oid; rngsubtype oid; rngmultitypid oid; rngcollation oid; rngsubopc oid; rngcanonical regproc;
        rngsubdiff regproc"),
    empty("pg_rewrite", 2618,
        "oid oid; rulename name; ev_class oid; ev_type char; ev_enabled char; is_instead bool; ev_qual text;
        ev_action text"),
    empty("pg_shdescription", 2396, "objoid oid; classoid oid; description text"),
    empty("pg_statistic_ext", 3381,
        "oid oid; stxrelid oid; stxname name; stxnamespace oid; stxowner oid; stxstattarget int4; stxkeys int2vector;
        stxkind _char; stxexprs text"),
    empty("pg_trigger", 2620,
        "oid oid; tgrelid oid; tgparentid oid; tgname name; tgfoid oid; tgtype int2; tgenabled char; tgisinternal bool;
        tgconstrrelid oid; tgconstrindid oid; tgconstraint oid; tgdeferrable bool; tginitdeferred bool; tgnargs int2;
        tgattr int2vector; tgargs bytea; tgqual text; tgoldtable name; tgnewtable name"),
];
