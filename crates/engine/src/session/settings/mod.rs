//! `SET`, `RESET` and `SHOW`: a session's [scope] of the [known] settings, as its transactions change it.

mod known;
mod scope;

use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_types::{Field, Result, Type};

use self::known::{LEVELS, READ_ONLY, REPORTED, on_or_off, shown_name};
pub(super) use self::known::{ROLE, invalid, names};
pub(crate) use self::scope::Scope;
use crate::{Identity, Rows};

/// The columns of `SHOW name`, or of `SHOW ALL`.
pub(super) fn columns(name: Option<&str>) -> Arc<[Field]> {
    let names = name.map_or(vec!["name", "setting", "description"], |name| vec![shown_name(name)]);
    names.into_iter().map(|name| Field::new(name, Type::Text)).collect()
}

/// Settings follow transactions: a rollback undoes a `SET`, and any end undoes a `SET LOCAL`.
#[derive(Clone)]
pub(super) struct Settings {
    current: Arc<Scope>,
    /// What the session started with.
    initial: Arc<Scope>,
    /// What the transaction leaves if it is rolled back, and if it is committed. None if it has set nothing.
    afterwards: Option<[Arc<Scope>; 2]>,
    /// What the client was last told of.
    reported: Option<Arc<Scope>>,
}

impl Settings {
    pub fn new(initial: Arc<Scope>) -> Self {
        Self { current: initial.clone(), initial, afterwards: None, reported: None }
    }

    pub fn scope(&self) -> &Arc<Scope> {
        &self.current
    }

    /// Goes back to the values of an earlier copy.
    pub fn restore(&mut self, earlier: &Self) {
        (self.current, self.afterwards) = (earlier.current.clone(), earlier.afterwards.clone());
    }

    /// Whether the client wants notices of this severity.
    pub fn shows(&self, severity: &str) -> bool {
        let rank = |level: &str| LEVELS.iter().position(|known| known.eq_ignore_ascii_case(level));
        rank(severity) >= self.current.get("client_min_messages").and_then(rank)
    }

    pub fn start_with(&mut self, name: &str, value: &str) -> Result<()> {
        let scope = Arc::make_mut(&mut self.current);
        match name {
            // It only named the role that was then signed in.
            "user" => {}
            "database" => scope.database = Some(value.into()),
            _ => scope.set(name, value)?,
        }
        self.initial = self.current.clone();
        Ok(())
    }

    pub fn sign_in(&mut self, identity: &Identity) {
        Arc::make_mut(&mut self.current).signed_in = identity.clone();
        self.initial = self.current.clone();
    }

    /// With no name, or `none`, the user is again the one who signed in.
    pub fn set_role(&mut self, name: Option<&str>, local: bool, catalog: &Catalog) -> Result<()> {
        let assumed = name.filter(|&name| name != "none").map(|name| self.current.signed_in.assume(name, catalog));
        let assumed = assumed.transpose()?;
        let [_, committed] = self.afterwards();
        if !local {
            Arc::make_mut(committed).assumed.clone_from(&assumed);
        }
        Arc::make_mut(&mut self.current).assumed = assumed;
        Ok(())
    }

    pub fn set_process_id(&mut self, id: i32) {
        Arc::make_mut(&mut self.current).process_id = id;
        self.initial = self.current.clone();
    }

    /// With no value, it goes back to what the session started with.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let initial = self.initial.clone();
        let set = |scope: &mut Arc<Scope>| match value {
            Some(value) => Arc::make_mut(scope).set(name, value),
            None => Arc::make_mut(scope).reset(name, &initial),
        };
        let [_, committed] = self.afterwards();
        if !local && name != READ_ONLY {
            set(committed)?;
        }
        set(&mut self.current)
    }

    /// Lasts until the transaction ends.
    pub fn set_read_only(&mut self, read_only: bool) {
        self.afterwards();
        Arc::make_mut(&mut self.current).values.insert(READ_ONLY.into(), on_or_off(read_only).into());
    }

    /// As in PostgreSQL, this leaves the role.
    pub fn reset_all(&mut self) {
        let (was_read_only, initial) = (self.current.is_read_only(), self.initial.clone());
        let reset = |scope: &mut Arc<Scope>| {
            *scope = Arc::new(Scope { assumed: scope.assumed.clone(), ..Scope::clone(&initial) })
        };
        reset(&mut self.afterwards()[1]);
        reset(&mut self.current);
        self.set_read_only(was_read_only);
    }

    fn afterwards(&mut self) -> &mut [Arc<Scope>; 2] {
        self.afterwards.get_or_insert_with(|| [self.current.clone(), self.current.clone()])
    }

    pub fn end_transaction(&mut self, committed: bool) {
        if let Some([if_rolled_back, if_committed]) = self.afterwards.take() {
            self.current = if committed { if_committed } else { if_rolled_back };
        }
    }

    pub fn show(&self, name: Option<&str>) -> Result<Rows> {
        let value = |name| self.current.shown(name);
        let rows = match name {
            Some(name) => vec![vec![value(name)?]],
            None => names().map(|name| Ok(vec![name.to_string(), value(name)?])).collect::<Result<_>>()?,
        };
        Ok(Rows::of_text("SHOW", columns(name), rows))
    }

    pub fn take_reports(&mut self) -> Vec<(&'static str, String)> {
        if self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, &self.current)) {
            return Vec::new();
        }
        let before = self.reported.replace(self.current.clone());
        let is_news = |name: &&str| before.as_ref().is_none_or(|before| before.get(name) != self.current.get(name));
        REPORTED.into_iter().filter(is_news).filter_map(|name| Some((name, self.current.get(name)?.into()))).collect()
    }
}
