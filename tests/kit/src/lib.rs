//! A scratch home and a stand-in backend for tests and benchmarks.
