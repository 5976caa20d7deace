//! The `rowmark` binary.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    rowmark_cli::main(std::env::args_os().collect()).into()
}
