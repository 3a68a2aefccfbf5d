//! The work of each command. They share `addresses`, `advice`, `debs`, `finder`, `gate`, `hosts` and
//! `measure`.

pub mod addresses;
pub mod advice;
pub mod build;
pub mod bundle;
pub mod catalog;
pub mod check;
pub mod check_dockerfile;
pub mod check_image;
pub mod check_pip;
pub mod check_with;
pub mod ci;
pub mod debs;
pub mod diagnose;
pub mod diff;
pub mod finder;
pub mod gate;
pub mod host;
pub mod hosts;
pub mod import;
pub mod init;
pub mod inspect;
pub mod lock;
pub mod measure;
pub mod publish;
pub mod render;
pub mod run_script;
pub mod suggest;
