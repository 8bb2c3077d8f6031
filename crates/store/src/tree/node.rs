//! The tree's nodes: searching one, and splitting and merging them on the way back from a change.

use arrayvec::ArrayVec;
use tidewatch_types::{Key, Row};
use triomphe::Arc;

/// A commit copies each node on its way, and counts a reference to every item in it. So nodes are narrow.
const WIDTH: usize = 16;

/// In a leaf the items are rows, each with its key. In a branch they are subtrees, each with a key that is above all
/// before it and not above any in it. A branch's first key means nothing. Only the root is ever empty.
#[derive(Clone)]
#[repr(C)]
pub(super) struct Node<T> {
    pub keys: ArrayVec<Key, WIDTH>,
    pub items: ArrayVec<T, WIDTH>,
}

/// All leaves are equally deep.
#[derive(Clone)]
pub(super) enum Subtree {
    Leaf(Arc<Node<Row>>),
    Branch(Arc<Node<Subtree>>),
}

/// A node with its key in its parent.
pub(super) type Keyed = (Key, Subtree);

impl<T> Default for Node<T> {
    fn default() -> Self {
        Self { keys: ArrayVec::new(), items: ArrayVec::new() }
    }
}

impl Default for Subtree {
    fn default() -> Self {
        Node::<Row>::default().into()
    }
}

impl From<Node<Row>> for Subtree {
    fn from(leaf: Node<Row>) -> Self {
        Self::Leaf(Arc::new(leaf))
    }
}

impl From<Node<Subtree>> for Subtree {
    fn from(branch: Node<Subtree>) -> Self {
        Self::Branch(Arc::new(branch))
    }
}

impl Subtree {
    /// Returns its upper half if it had to split. `is_last` says that no key of the tree is beyond it.
    pub fn insert(&mut self, key: Key, row: Row, is_last: bool, replaced: &mut Option<Row>) -> Option<Keyed> {
        match self {
            Self::Leaf(leaf) => {
                let leaf = own(leaf, Row::touch);
                match leaf.search(&key) {
                    Ok(at) => {
                        *replaced = Some(std::mem::replace(&mut leaf.items[at], row));
                        None
                    }
                    Err(at) => leaf.insert(at, key, row, is_last),
                }
            }
            Self::Branch(branch) => {
                let branch = own(branch, Self::touch);
                let at = branch.child_for(&key);
                let is_last_child = is_last && at + 1 == branch.items.len();
                let (key, upper) = branch.items[at].insert(key, row, is_last_child, replaced)?;
                branch.insert(at + 1, key, upper, is_last)
            }
        }
    }

    pub fn remove(&mut self, key: &Key) -> Option<Row> {
        match self {
            Self::Leaf(leaf) => leaf.search(key).ok().map(|at| own(leaf, Row::touch).remove(at).1),
            Self::Branch(branch) => {
                let branch = own(branch, Self::touch);
                let at = branch.child_for(key);
                branch.items[at].remove(key).inspect(|_| branch.tidy(at))
            }
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(a), Self::Leaf(b)) => Arc::ptr_eq(a, b),
            (Self::Branch(a), Self::Branch(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.keys.len(),
            Self::Branch(branch) => branch.keys.len(),
        }
    }

    fn touch(&self) {
        std::hint::black_box(self.width());
    }
}

/// Copies a node if it is shared. Counting references waits for each item to come from memory in turn, so all are first
/// asked for at once.
#[inline]
fn own<T: Clone>(node: &mut Arc<Node<T>>, touch: impl Fn(&T)) -> &mut Node<T> {
    if !node.is_unique() {
        node.items.iter().for_each(touch);
    }
    Arc::make_mut(node)
}

impl<T> Node<T>
where
    Subtree: From<Self>,
{
    /// As a binary search answers.
    #[inline]
    pub fn search(&self, key: &Key) -> Result<usize, usize> {
        search(&self.keys, key)
    }

    fn insert(&mut self, at: usize, key: Key, item: T, is_last: bool) -> Option<Keyed> {
        if !self.keys.is_full() {
            self.keys.insert(at, key);
            self.items.insert(at, item);
            return None;
        }
        // Keys that come in order fill each node before they start the next.
        let middle = if is_last && at == WIDTH { WIDTH } else { WIDTH / 2 };
        let mut upper = Self { keys: self.keys.drain(middle..).collect(), items: self.items.drain(middle..).collect() };
        match at.checked_sub(middle) {
            Some(at) => upper.insert(at, key, item, false),
            None => self.insert(at, key, item, false),
        };
        Some(upper.keyed())
    }

    fn remove(&mut self, at: usize) -> (Key, T) {
        (self.keys.remove(at), self.items.remove(at))
    }

    fn append(&mut self, upper: Self) {
        self.keys.extend(upper.keys);
        self.items.extend(upper.items);
    }

    pub fn keyed(self) -> Keyed {
        (self.keys[0].clone(), self.into())
    }
}

impl Node<Row> {
    #[inline]
    pub fn get(&self, key: &Key) -> Option<(&Key, &Row)> {
        self.search(key).ok().map(|at| (&self.keys[at], &self.items[at]))
    }

    /// Whether a key lies from its first to its last.
    #[inline]
    pub fn spans(&self, key: &Key) -> bool {
        self.keys.first().zip(self.keys.last()).is_some_and(|(first, last)| (first..=last).contains(&key))
    }
}

impl Node<Subtree> {
    /// Makes a level of the tree out of the one below it.
    pub fn parents_of(level: Vec<Keyed>) -> Vec<Keyed> {
        let mut children = level.into_iter().peekable();
        let node = || {
            children.peek()?;
            let (keys, items) = children.by_ref().take(WIDTH).unzip();
            Some(Self { keys, items }.keyed())
        };
        std::iter::from_fn(node).collect()
    }

    pub fn parent_of(lower: Subtree, upper: Keyed) -> Subtree {
        let (keys, items) = [(Key::new(&[]), lower), upper].into_iter().unzip();
        Self { keys, items }.into()
    }

    /// The subtree in which a key is, or would be.
    #[inline]
    pub fn child_for(&self, key: &Key) -> usize {
        search(&self.keys[1..], key).map_or_else(|above| above, |equal| equal + 1)
    }

    /// Drops a subtree that has become empty, or merges one that has become narrow with a neighbour that has room.
    fn tidy(&mut self, at: usize) {
        let fits = |&upper: &usize| {
            (1..self.items.len()).contains(&upper) && self.items[upper - 1].width() + self.items[upper].width() <= WIDTH
        };
        match self.items[at].width() {
            0 => drop(self.remove(at)),
            width if width <= WIDTH / 4 => {
                [at, at + 1].into_iter().find(fits).into_iter().for_each(|it| self.merge(it))
            }
            _ => {}
        }
    }

    /// Moves a subtree's items into the one before it.
    fn merge(&mut self, at: usize) {
        let (key, upper) = self.remove(at);
        match (&mut self.items[at - 1], upper) {
            (Subtree::Leaf(lower), Subtree::Leaf(upper)) => Arc::make_mut(lower).append(Arc::unwrap_or_clone(upper)),
            (Subtree::Branch(lower), Subtree::Branch(upper)) => {
                let mut upper = Arc::unwrap_or_clone(upper);
                upper.keys[0] = key;
                Arc::make_mut(lower).append(upper);
            }
            _ => unreachable!("all leaves are equally deep"),
        }
    }
}

/// Counts the keys whose starts are lower: every other one, and then the one between. Unlike a binary search, that has no
/// branch to mispredict, and waits for a node's memory only once.
#[inline]
fn search(keys: &[Key], key: &Key) -> Result<usize, usize> {
    let start = key.start();
    let below = 2 * keys.as_chunks().0.iter().filter(|[_, second]| second.start() < start).count();
    let below = below + usize::from(keys.get(below).is_some_and(|first| first.start() < start));
    match keys.get(below).filter(|next| next.start() == start) {
        None => Err(below),
        Some(next) if next == key => Ok(below),
        Some(_) => keys[below..].binary_search(key).map(|at| below + at).map_err(|at| below + at),
    }
}
