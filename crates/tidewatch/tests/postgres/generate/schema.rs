//! The tables, and the few values that their columns take, so that keys collide and groups empty out.

use fastrand::Rng;

use self::Kind::{Bool, Decimal, Float, Int, Money, Text, Time};
use super::pick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    /// A `numeric` with two decimal places.
    Money,
    /// A `numeric` of any scale. Equal values are written alike, or else a group's key could be either.
    Decimal,
    /// Quarters, whose sum is the same in any order.
    Float,
    Text,
    Time,
}

pub struct Constant {
    pub kind: Kind,
    pub text: Option<&'static str>,
}

pub struct Table {
    pub name: &'static str,
    /// Each with its name and its type.
    pub columns: &'static [(&'static str, &'static str, Kind)],
    /// How many of the first columns are the primary key.
    pub key: usize,
}

pub static TABLES: [Table; 5] = [
    Table {
        name: "traders",
        columns: &[("id", "int", Int), ("desk", "text", Text), ("boss", "int", Int), ("active", "boolean", Bool)],
        key: 1,
    },
    Table {
        name: "quotes",
        columns: &[
            ("symbol", "text", Text),
            ("bid", "numeric(8,2)", Money),
            ("beta", "float8", Float),
            ("size", "int", Int),
            ("seen", "timestamp", Time),
        ],
        key: 1,
    },
    Table {
        name: "orders",
        columns: &[
            ("id", "bigint", Int),
            ("trader", "int", Int),
            ("symbol", "varchar(20)", Text),
            ("px", "numeric(8,2)", Money),
            ("placed", "timestamp", Time),
        ],
        key: 1,
    },
    Table {
        name: "positions",
        columns: &[
            ("trader", "smallint", Int),
            ("symbol", "text", Text),
            ("qty", "int", Int),
            ("cost", "numeric", Decimal),
        ],
        key: 2,
    },
    Table {
        name: "fills",
        columns: &[
            ("id", "int", Int),
            ("symbol", "text", Text),
            ("fee", "numeric", Decimal),
            ("weight", "float8", Float),
        ],
        key: 0,
    },
];

impl Kind {
    fn values(self) -> &'static [&'static str] {
        match self {
            Bool => &["true", "false"],
            Int => &["-1", "0", "1", "2", "3", "4", "5"],
            Money => &["-1.50", "0.00", "1.00", "1.50", "2.00", "2.25", "3.10"],
            Decimal => &["-1", "0.125", "1", "1.5", "2", "2.25", "3"],
            Float => &["-1.5", "0", "1", "1.5", "2", "2.25", "3", "Infinity", "NaN"],
            // Two that agree for longer than an index's rank looks.
            Text => &["", "a", "ab", "b", "Öl", "same prefix 1", "same prefix 2"],
            Time => {
                &["1999-12-31 23:59:59", "2026-01-01", "2026-01-01 00:00:00.000001", "2026-01-01 12:00", "2026-01-02"]
            }
        }
    }

    pub fn draw(self, random: &mut Rng) -> Constant {
        Constant { kind: self, text: Some(pick(random, self.values())) }
    }

    /// NULL once in so many `draws`.
    pub fn draw_or_null(self, random: &mut Rng, draws: usize) -> Constant {
        if random.usize(..draws) == 0 { Constant { kind: self, text: None } } else { self.draw(random) }
    }

    /// A constant that is of this kind wherever it stands.
    pub fn typed(self, random: &mut Rng) -> String {
        let mut columns = TABLES.iter().flat_map(|table| table.columns);
        let (_, ty, _) = columns.find(|column| column.2 == self).expect("each kind has a column");
        format!("({})::{ty}", self.draw_or_null(random, 4).literal())
    }

    pub fn is_number(self) -> bool {
        matches!(self, Int | Money | Decimal | Float)
    }
}

impl Constant {
    pub fn literal(&self) -> String {
        match self.text {
            None => "NULL".to_owned(),
            Some(text) if self.kind == Bool || text.parse().is_ok_and(f64::is_finite) => text.to_owned(),
            Some(text) => format!("'{text}'"),
        }
    }
}

impl Table {
    pub fn create(&self) -> String {
        let mut parts = vec![self.column_list()];
        parts.extend((self.key > 0).then(|| format!("PRIMARY KEY ({})", self.key_names())));
        format!("CREATE TABLE {} ({})", self.name, parts.join(", "))
    }

    pub fn column_list(&self) -> String {
        self.columns.iter().map(|(name, ty, _)| format!("{name} {ty}")).collect::<Vec<_>>().join(", ")
    }

    /// An index on one or two columns.
    pub fn create_index(&self, random: &mut Rng) -> String {
        let mut columns: Vec<_> = self.columns.iter().map(|column| column.0).collect();
        random.shuffle(&mut columns);
        format!("CREATE INDEX ON {} ({})", self.name, columns[..random.usize(1..=2)].join(", "))
    }

    pub fn key_names(&self) -> String {
        self.columns[..self.key].iter().map(|column| column.0).collect::<Vec<_>>().join(", ")
    }
}
