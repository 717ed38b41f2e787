//! The confabctl command line.
