//! The typed values in the archive's columns, and shorthands for cached statements.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::Result;

macro_rules! integer_column {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, std::hash::Hash)]
        pub struct $name(pub i64);

        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(to)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    };
}

integer_column!(
    /// A session's row. Keys are never reused.
    SessionKey
);
integer_column!(StreamKey);
integer_column!(VersionKey);
integer_column!(
    /// Tells whether something changed. It is not cryptographic.
    Hash
);

impl Hash {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::from(xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
    }
}

impl From<u64> for Hash {
    fn from(bits: u64) -> Self {
        Self(bits.cast_signed())
    }
}

/// An enum, stored under the name that serde gives its variant.
pub(crate) struct Named<T>(pub T);

impl<T: Serialize> ToSql for Named<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match serde_json::to_value(&self.0) {
            Ok(serde_json::Value::String(name)) => name.to_sql(to),
            _ => Err(rusqlite::Error::ToSqlConversionFailure("not a plain variant".into())),
        }
    }
}

impl<T: for<'a> Deserialize<'a>> FromSql for Named<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?.into_deserializer();
        T::deserialize(name)
            .map(Self)
            .map_err(|error: serde::de::value::Error| FromSqlError::other(error))
    }
}

pub(crate) fn text(path: &Path) -> Cow<'_, str> {
    path.to_string_lossy()
}

pub(crate) trait RowExt {
    fn path(&self, column: usize) -> rusqlite::Result<PathBuf>;
    fn optional_path(&self, column: usize) -> rusqlite::Result<Option<PathBuf>>;
    fn named<T: for<'a> Deserialize<'a>>(&self, column: usize) -> rusqlite::Result<T>;
}

impl RowExt for Row<'_> {
    fn path(&self, column: usize) -> rusqlite::Result<PathBuf> {
        self.get::<_, String>(column).map(PathBuf::from)
    }

    fn optional_path(&self, column: usize) -> rusqlite::Result<Option<PathBuf>> {
        Ok(self.get::<_, Option<String>>(column)?.map(PathBuf::from))
    }

    fn named<T: for<'a> Deserialize<'a>>(&self, column: usize) -> rusqlite::Result<T> {
        Ok(self.get::<_, Named<T>>(column)?.0)
    }
}

pub type FromRow<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

pub trait Sql {
    /// Returns how many rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn first<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<Option<T>>;
    fn one<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<T>;
    fn all<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<Vec<T>>;
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn first<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<T> {
        Ok(self.prepare_cached(sql)?.query_row(params, read)?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: FromRow<T>) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}
