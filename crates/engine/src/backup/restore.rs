//! Makes a data directory of a backup.
//!
//! The original may have gone on after the backup, and may still be running. So the copy takes its commit numbers from
//! the clock, far above any that the original gave out, and touches nothing outside itself until it is told to.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::source::{Connector, Publication};
use tidewatch_sql::catalog::{Definition, Kind};
use tidewatch_store::{Backup, Disk, Draft};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Result, Zone};

use super::Paused;
use crate::committer::{Committer, commit_from_clock, stored};
use crate::transaction::Transaction;
use crate::work::offload;
use crate::{Options, sinks};

/// What a restore has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    /// The commit that the backup was as of.
    pub commit: u64,
    /// Every channel, source and sink.
    pub paused: Vec<Paused>,
    /// Each PostgreSQL source, with the replication slot that the original had. The copy will make one of its own.
    pub slots: Vec<(String, String)>,
}

/// Makes the directory `data`, which must be empty if it is there. If it fails, it leaves nothing. `path` names the
/// backup in errors.
pub async fn restore(path: &Path, input: impl Read, data: &Path) -> Result<Restored> {
    let backup = Backup::open(path, input)?;
    backup.check_format()?;
    let (draft, commit) = (Draft::begin(data)?, backup.commit());
    let committer = offload(|| {
        let (mut disk, _) = Disk::open(&draft.path())?;
        backup.copy_to(&mut disk)?;
        stored::begin_again(disk, commit_from_clock().max(commit + 1))?;
        // This also shows that a server will start on it.
        Committer::open(&Options { data: Some(draft.path()), ..Options::default() })
    })?;
    let original = committer.published().catalog.clone();
    let outcome = set_apart(&committer).await;
    let paused = paused_in(&committer.published().catalog);
    committer.close().await;
    outcome?;
    let slot = |it: &Arc<Definition>| match &it.as_source()?.connector {
        Connector::Postgres(publication) => Some((it.full_name(), publication.slot.clone())),
        _ => None,
    };
    draft.finish().map(|()| Restored { commit, paused, slots: original.definitions().filter_map(slot).collect() })
}

/// Pauses all that reaches outside, and has it share nothing with the original once it is resumed.
async fn set_apart(committer: &Committer) -> Result<()> {
    let head = committer.lock().await?;
    let mut catalog = Catalog::clone(&head.root().catalog);
    for definition in head.root().catalog.definitions().filter(|it| it.kind.can_pause()) {
        let mut definition = Definition { is_paused: true, ..Definition::clone(definition) };
        if let Kind::Source(source) = &mut definition.kind
            && let Connector::Postgres(publication) = &mut source.connector
        {
            publication.slot = Publication::new_slot(&definition.name);
        }
        catalog.insert(Arc::new(definition));
    }
    let mut transaction = Transaction::new(head.root().clone(), head.now());
    transaction.alter(catalog, &Zone::utc())?;
    sinks::note_restored(&mut transaction);
    transaction.commit(head).synced().await?;
    committer.disown_slots().await
}

pub(super) fn paused_in(catalog: &Catalog) -> Vec<Paused> {
    let describe = |it: &Arc<Definition>| {
        let (kind, [schema, name]) = (it.kind.noun(), [&it.schema, &it.name].map(|name| quote_identifier(name)));
        let resumption = format!("ALTER {} {schema}.{name} RESUME", kind.to_uppercase());
        Paused { kind, name: it.full_name(), resumption }
    };
    catalog.definitions().filter(|it| it.is_paused).map(describe).collect()
}
