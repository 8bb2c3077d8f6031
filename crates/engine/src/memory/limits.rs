//! The limits on memory, and their defaults.

use std::sync::LazyLock;
use std::time::Duration;

use rlimit::Resource;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// What passes one of these fails with `53200`. By default the server's is 80% of the memory that the process can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimits {
    /// The resident bytes of the whole process.
    pub server: usize,
    /// What one statement, cursor, snapshot or rule may hold.
    pub query: usize,
    /// What one template may keep on each worker, and again what it may make there at one time. Likewise a derived
    /// stream's query, or a window's.
    pub template: usize,
    /// How long such a query may take over one step, before it fails with `57014`.
    pub step_time: Duration,
}

impl MemoryLimits {
    pub const NONE: Self =
        Self { server: usize::MAX, query: usize::MAX, template: usize::MAX, step_time: Duration::MAX };

    /// The defaults for a server that may use this many bytes.
    pub fn within(server: usize) -> Self {
        Self { server, query: server / 4, template: server / 4, step_time: Duration::from_secs(60) }
    }
}

impl Default for MemoryLimits {
    fn default() -> Self {
        static AVAILABLE: LazyLock<usize> = LazyLock::new(available);
        Self::within(*AVAILABLE / 5 * 4)
    }
}

/// The least of the machine's memory, its cgroup's limit, and a third of the limit on address space. Stacks, the allocator
/// and growing buffers all reserve addresses that they never touch.
fn available() -> usize {
    let mut system = System::new().ok();
    system.iter_mut().for_each(System::refresh_memory);
    let (machine, group) =
        (system.as_ref().map(System::total_memory), this_process(&mut system).and_then(Process::cgroup_limits));
    let addresses = Resource::AS.get_soft().ok().map(|limit| limit / 3);
    let limits = [machine, group.map(|group| group.total_memory), addresses].into_iter().flatten();
    limits.filter(|&limit| limit > 0).min().and_then(|least| least.try_into().ok()).unwrap_or(usize::MAX)
}

/// There is no `system` on a platform that cannot be asked.
pub(super) fn this_process(system: &mut Option<System>) -> Option<&Process> {
    let system = system.as_mut()?;
    let (id, wanted) = (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing().without_tasks().with_memory());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    system.process(id)
}
