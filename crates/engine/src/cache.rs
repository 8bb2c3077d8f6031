//! Compiled statements by shape, shared by all sessions, so that a known statement is not parsed or planned again.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use tidewatch_sql::catalog::RoleId;
use tidewatch_sql::{Environment, Source, bind};
use tidewatch_types::{Result, Type};

use crate::compiled::Compiled;
use crate::work::perform;

/// Statements of one shape differ in the literals that could not be lifted, in declared types and in time zone.
const MOST_OF_A_SHAPE: usize = 32;
/// The cache is measured in bytes of text, of which a compiled statement takes some tens of times as many.
const CAPACITY: usize = 4 << 20;
const LEAST_SIZE: usize = 128;
const BRIEF_TEXT: usize = 4096;

#[derive(Default)]
pub(crate) struct Cache(RwLock<Shapes>);

#[derive(Default)]
struct Shapes {
    /// The oldest of a shape comes first.
    compiled: HashMap<Box<[u8]>, Vec<Arc<Compiled>>>,
    size: usize,
    /// The newest catalog that any was compiled against.
    catalog_version: u64,
}

impl Cache {
    pub fn compile(
        &self,
        source: &Source<'_>,
        declared: &[Option<Type>],
        environment: &Environment<'_>,
    ) -> Result<Arc<Compiled>> {
        // Each role has statements of its own, which must not crowd out those of the others.
        let key = source.shape().map(|shape| match environment.role {
            RoleId::ADMIN => Cow::Borrowed(shape),
            RoleId(role) => Cow::Owned([shape, &role.to_le_bytes()].concat()),
        });
        let find = |shape| {
            let shapes = self.0.read();
            shapes.compiled.get(shape)?.iter().rfind(|known| known.bound.fits(source, declared, environment)).cloned()
        };
        if let Some(known) = key.as_deref().and_then(find) {
            return Ok(known);
        }
        let bound = perform(source.text().len() <= BRIEF_TEXT, || bind(source, declared, environment))?;
        let compiled = Arc::new(Compiled::new(bound, environment.catalog));
        if let Some(shape) = key.as_deref() {
            self.0.write().insert(shape, compiled.clone(), environment.catalog.version());
        }
        Ok(compiled)
    }
}

impl Shapes {
    fn insert(&mut self, shape: &[u8], compiled: Arc<Compiled>, catalog_version: u64) {
        if catalog_version > self.catalog_version {
            *self = Self { catalog_version, ..Self::default() };
        }
        if self.size > CAPACITY {
            // An arbitrary half goes. That costs a hit nothing, and what is in use soon comes back.
            let mut keep = false;
            self.compiled.retain(|_, _| {
                keep = !keep;
                keep
            });
            self.size = self.compiled.iter().map(|(shape, known)| size(shape) * known.len()).sum();
        }
        let known = self.compiled.entry(shape.into()).or_default();
        if known.len() < MOST_OF_A_SHAPE {
            self.size += size(shape)
        } else {
            drop(known.remove(0))
        }
        known.push(compiled);
    }
}

fn size(shape: &[u8]) -> usize {
    shape.len().max(LEAST_SIZE)
}
