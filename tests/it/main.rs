//! The binary, run as a user runs it.

mod checker;
mod dockerfiles;
mod fleet;
mod images;
mod install;
mod layout;
mod operations;
mod packages;
mod python;
mod recipes;
pub mod review;
mod speed;
mod supply;
mod support;
mod tutorials;
