#![no_main]

#[path = "../checks/statement.rs"]
mod statement;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    statement::check(input);
});
