//! The binary, run as a user runs it.

mod checker;
mod dockerfiles;
mod fleet;
mod images;
mod install;
mod layout;
mod manual;
mod operations;
mod packages;
mod python;
mod recipes;
mod review;
mod speed;
mod supply;
mod support;
mod tutorials;
