//! The table `items` in each shape of data, and its rows as each interface takes them.

use bytes::Bytes;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::digest::Digest;
use crate::market::Price;
use crate::settings::Settings;
use crate::sql::{self, Row};

const COLUMNS: [(&str, &str); 5] =
    [("id", "int"), ("kind", "int"), ("qty", "int"), ("price", "numeric(12,2)"), ("note", "text")];
const KINDS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Plain,
    /// `kind` follows Zipf's law.
    Skewed,
    /// `note` has 2 kB.
    Long,
    /// A hundred columns.
    Wide,
    /// Twenty columns, in which nine values of ten are NULL.
    Sparse,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Skewed => "skewed keys",
            Self::Long => "long strings",
            Self::Wide => "wide rows",
            Self::Sparse => "mostly NULLs",
        }
    }

    /// How many rows it has at scale 1, and how many columns.
    fn size(self) -> (usize, usize) {
        match self {
            Self::Plain | Self::Skewed => (200_000, COLUMNS.len()),
            Self::Long => (20_000, COLUMNS.len()),
            Self::Wide => (20_000, 100),
            Self::Sparse => (200_000, 20),
        }
    }

    fn value(self, column: usize, ty: &str, random: &mut Rng) -> Option<String> {
        Some(match (self, ty) {
            (Self::Sparse, _) if random.u8(..10) > 0 => return None,
            (Self::Skewed, _) if column == 1 => (KINDS as f64).powf(random.f64()).floor().to_string(),
            (_, "int") => random.usize(..KINDS).to_string(),
            (Self::Long, "text") => word(2000, random),
            (_, "text") => word(random.usize(4..=20), random),
            _ => Price::random(random).to_string(),
        })
    }
}

fn word(length: usize, random: &mut Rng) -> String {
    std::iter::repeat_with(|| random.lowercase()).take(length).collect()
}

pub struct Table {
    pub names: Vec<String>,
    types: Vec<&'static str>,
    /// By id. No value needs quotes or escapes.
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(shape: Shape, settings: &Settings) -> Self {
        let ((rows, width), mut random) = (shape.size(), Rng::with_seed(11));
        let further = (COLUMNS.len()..width).map(|at| (format!("extra{at}"), COLUMNS[2 + at % 3].1));
        let (names, types): (Vec<_>, Vec<_>) =
            COLUMNS.map(|(name, ty)| (name.to_owned(), ty)).into_iter().chain(further).unzip();
        let row = |id: usize| {
            let values = (1..width).map(|column| shape.value(column, types[column], &mut random));
            [Some(id.to_string())].into_iter().chain(values).collect()
        };
        Self { rows: (0..settings.count(rows)).map(row).collect(), names, types }
    }

    pub fn definition(&self) -> String {
        let columns = Vec::from_iter(self.names.iter().zip(&self.types).map(|(name, ty)| format!("{name} {ty}")));
        format!("CREATE TABLE items ({}, PRIMARY KEY (id))", columns.join(", "))
    }

    /// Of the first so many rows.
    pub fn digest(&self, rows: usize) -> Digest {
        let mut digest = Digest::default();
        self.rows[..rows].iter().for_each(|row| digest.add(row.iter().map(Option::as_deref)));
        digest
    }

    pub fn header(&self) -> Bytes {
        sql::csv([self.names.join(",")].into_iter())
    }

    pub fn json_lines(&self, rows: &[Row]) -> Bytes {
        sql::csv(rows.iter().map(|row| {
            let fields = self.names.iter().enumerate().map(|(at, name)| (name.clone(), self.json(row, at)));
            Value::Object(fields.collect()).to_string()
        }))
    }

    /// A request to `/v1/sql`, whose parameters are an array for each column.
    pub fn request(&self, rows: &[Row]) -> Bytes {
        let arrays = Vec::from_iter(self.types.iter().zip(1..).map(|(ty, number)| format!("${number}::{ty}[]")));
        let column = |at| Vec::from_iter(rows.iter().map(|row| self.json(row, at)));
        let sql = format!("INSERT INTO items SELECT * FROM unnest({})", arrays.join(", "));
        json!({"sql": sql, "params": Vec::from_iter((0..self.types.len()).map(column))}).to_string().into()
    }

    /// With literals.
    pub fn insert(&self, rows: &[Row]) -> String {
        let literal = |(value, ty): (&Option<String>, &&str)| match value {
            Some(text) if *ty == "text" => format!("'{text}'"),
            Some(number) => number.clone(),
            None => "NULL".into(),
        };
        let values = |row: &Row| format!("({})", Vec::from_iter(row.iter().zip(&self.types).map(literal)).join(","));
        format!("INSERT INTO items VALUES {}", Vec::from_iter(rows.iter().map(values)).join(","))
    }

    /// For one row, with a parameter of text for each column.
    pub fn prepared_insert(&self) -> String {
        let values = Vec::from_iter(self.types.iter().zip(1..).map(|(ty, number)| format!("${number}::text::{ty}")));
        format!("INSERT INTO items VALUES ({})", values.join(", "))
    }

    fn json(&self, row: &Row, column: usize) -> Value {
        let number = row[column].as_ref().filter(|_| self.types[column] == "int").and_then(|it| it.parse::<i32>().ok());
        number.map_or_else(|| row[column].clone().into(), Value::from)
    }
}

pub fn csv(rows: &[Row]) -> Bytes {
    sql::csv(rows.iter().map(|row| Vec::from_iter(row.iter().map(|value| value.as_deref().unwrap_or(""))).join(",")))
}
