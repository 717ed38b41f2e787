//! The local archive: original bytes, compressed, in SQLite.
