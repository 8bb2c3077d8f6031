//! Errors as PostgreSQL reports them: a SQLSTATE, a cause, and optionally a detail, a hint and a place.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::Type;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Report {
    pub code: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// What was being done, such as `COPY orders, line 3, column qty: "x"`.
    pub context: Option<String>,
    /// The place in the statement's text, in characters from 1.
    pub position: Option<usize>,
}

impl Error {
    #[cold]
    pub fn new(code: SqlState, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Report { code, message, detail: None, hint: None, context: None, position: None }))
    }

    /// Refuses a construct by name.
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{construct} is not supported"))
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.0.context = Some(context.into());
        self
    }

    pub fn with_position(mut self, position: Option<usize>) -> Self {
        self.0.position = position;
        self
    }

    /// As much of its message as is sure to quote no row. That is nothing, unless its class is about connections,
    /// rights, names, limits or the state of the system.
    pub fn for_log(&self) -> Option<&str> {
        const LONGEST: usize = 500;
        let message = &self.message[..self.message.floor_char_boundary(LONGEST)];
        match &self.code.as_str()[..2] {
            "08" | "0A" | "25" | "28" | "3D" | "3F" | "42" | "53" | "55" | "57" | "58" | "72" => Some(message),
            // An example may follow.
            "54" => message.split(':').next(),
            _ => None,
        }
    }
}

/// Errors that several types raise.
impl Error {
    #[cold]
    pub(crate) fn invalid_text(ty: Type, text: &str) -> Self {
        Self::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("invalid input syntax for type {ty}: \"{text}\""))
    }

    #[cold]
    pub(crate) fn division_by_zero() -> Self {
        Self::new(SqlState::DIVISION_BY_ZERO, "division by zero")
    }

    /// `direction` is `overflow` or `underflow`.
    #[cold]
    pub fn float_out_of_range(direction: &str) -> Self {
        Self::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("value out of range: {direction}"))
    }

    pub(crate) fn negative_square_root() -> Self {
        Self::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number")
    }

    pub(crate) fn no_logarithm(is_of_zero: bool) -> Self {
        let what = if is_of_zero { "zero" } else { "a negative number" };
        Self::new(SqlState::INVALID_ARGUMENT_FOR_LOGARITHM, format!("cannot take logarithm of {what}"))
    }

    pub(crate) fn zero_to_negative_power() -> Self {
        Self::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined")
    }

    pub(crate) fn complex_power() -> Self {
        let message = "a negative number raised to a non-integer power yields a complex result";
        Self::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
    }
}

impl Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for Error {}

/// A five-character error code, named as in PostgreSQL's appendix A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SqlState(&'static str);

impl SqlState {
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

macro_rules! sql_states {
    ($($code:literal $name:ident)*) => {
        impl SqlState {
            $(pub const $name: Self = Self($code);)*

            pub fn from_code(code: &str) -> Option<Self> {
                [$(Self::$name),*].into_iter().find(|known| known.0 == code)
            }
        }
    };
}

sql_states! {
    "00000" SUCCESSFUL_COMPLETION
    "01000" WARNING
    "08006" CONNECTION_FAILURE
    "08P01" PROTOCOL_VIOLATION
    "0A000" FEATURE_NOT_SUPPORTED
    "0LP01" INVALID_GRANT_OPERATION
    "21000" CARDINALITY_VIOLATION
    "22000" DATA_EXCEPTION
    "22001" STRING_DATA_RIGHT_TRUNCATION
    "22003" NUMERIC_VALUE_OUT_OF_RANGE
    "22004" NULL_VALUE_NOT_ALLOWED
    "22007" INVALID_DATETIME_FORMAT
    "22008" DATETIME_FIELD_OVERFLOW
    "22009" INVALID_TIME_ZONE_DISPLACEMENT_VALUE
    "2200C" INVALID_USE_OF_ESCAPE_CHARACTER
    "2200H" SEQUENCE_GENERATOR_LIMIT_EXCEEDED
    "22011" SUBSTRING_ERROR
    "22012" DIVISION_BY_ZERO
    "22013" INVALID_PRECEDING_OR_FOLLOWING_SIZE
    "22014" INVALID_ARGUMENT_FOR_NTILE
    "22015" INTERVAL_FIELD_OVERFLOW
    "22016" INVALID_ARGUMENT_FOR_NTH_VALUE
    "2201B" INVALID_REGULAR_EXPRESSION
    "2201E" INVALID_ARGUMENT_FOR_LOGARITHM
    "2201F" INVALID_ARGUMENT_FOR_POWER_FUNCTION
    "2201G" INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION
    "2201W" INVALID_ROW_COUNT_IN_LIMIT_CLAUSE
    "2201X" INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE
    "22021" CHARACTER_NOT_IN_REPERTOIRE
    "22023" INVALID_PARAMETER_VALUE
    "22025" INVALID_ESCAPE_SEQUENCE
    "2202E" ARRAY_SUBSCRIPT_ERROR
    "22P02" INVALID_TEXT_REPRESENTATION
    "22P03" INVALID_BINARY_REPRESENTATION
    "22P04" BAD_COPY_FILE_FORMAT
    "22P05" UNTRANSLATABLE_CHARACTER
    "23502" NOT_NULL_VIOLATION
    "23503" FOREIGN_KEY_VIOLATION
    "23505" UNIQUE_VIOLATION
    "23514" CHECK_VIOLATION
    "25001" ACTIVE_SQL_TRANSACTION
    "25006" READ_ONLY_SQL_TRANSACTION
    "25P01" NO_ACTIVE_SQL_TRANSACTION
    "25P02" IN_FAILED_SQL_TRANSACTION
    "25P03" IDLE_IN_TRANSACTION_SESSION_TIMEOUT
    "26000" INVALID_SQL_STATEMENT_NAME
    "28000" INVALID_AUTHORIZATION_SPECIFICATION
    "28P01" INVALID_PASSWORD
    "2BP01" DEPENDENT_OBJECTS_STILL_EXIST
    "34000" INVALID_CURSOR_NAME
    "3B001" INVALID_SAVEPOINT_SPECIFICATION
    "3D000" INVALID_CATALOG_NAME
    "3F000" INVALID_SCHEMA_NAME
    "40001" SERIALIZATION_FAILURE
    "42501" INSUFFICIENT_PRIVILEGE
    "42601" SYNTAX_ERROR
    "42602" INVALID_NAME
    "42622" NAME_TOO_LONG
    "42701" DUPLICATE_COLUMN
    "42702" AMBIGUOUS_COLUMN
    "42703" UNDEFINED_COLUMN
    "42704" UNDEFINED_OBJECT
    "42710" DUPLICATE_OBJECT
    "42712" DUPLICATE_ALIAS
    "42723" DUPLICATE_FUNCTION
    "42725" AMBIGUOUS_FUNCTION
    "42803" GROUPING_ERROR
    "42804" DATATYPE_MISMATCH
    "42809" WRONG_OBJECT_TYPE
    "42830" INVALID_FOREIGN_KEY
    "42846" CANNOT_COERCE
    "42883" UNDEFINED_FUNCTION
    "428C9" GENERATED_ALWAYS
    "42939" RESERVED_NAME
    "42P01" UNDEFINED_TABLE
    "42P02" UNDEFINED_PARAMETER
    "42P03" DUPLICATE_CURSOR
    "42P05" DUPLICATE_PREPARED_STATEMENT
    "42P06" DUPLICATE_SCHEMA
    "42P07" DUPLICATE_TABLE
    "42P08" AMBIGUOUS_PARAMETER
    "42P09" AMBIGUOUS_ALIAS
    "42P10" INVALID_COLUMN_REFERENCE
    "42P13" INVALID_FUNCTION_DEFINITION
    "42P16" INVALID_TABLE_DEFINITION
    "42P17" INVALID_OBJECT_DEFINITION
    "42P18" INDETERMINATE_DATATYPE
    "42P19" INVALID_RECURSION
    "42P20" WINDOWING_ERROR
    "53000" INSUFFICIENT_RESOURCES
    "53100" DISK_FULL
    "53200" OUT_OF_MEMORY
    "53300" TOO_MANY_CONNECTIONS
    "53400" CONFIGURATION_LIMIT_EXCEEDED
    "54000" PROGRAM_LIMIT_EXCEEDED
    "54001" STATEMENT_TOO_COMPLEX
    "54011" TOO_MANY_COLUMNS
    "54023" TOO_MANY_ARGUMENTS
    "55000" OBJECT_NOT_IN_PREREQUISITE_STATE
    "55006" OBJECT_IN_USE
    "55P02" CANT_CHANGE_RUNTIME_PARAM
    "57014" QUERY_CANCELED
    "57P01" ADMIN_SHUTDOWN
    "58030" IO_ERROR
    "72000" SNAPSHOT_TOO_OLD
    "HV000" FDW_ERROR
    "XX000" INTERNAL_ERROR
    "XX001" DATA_CORRUPTED
}
