//! Finds commits and pull requests in shell commands, and adds links to them.
