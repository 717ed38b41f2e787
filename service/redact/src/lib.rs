//! Finds secrets in transcript text and replaces them in place.
