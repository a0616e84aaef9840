// Spends its time under a known number of calls. Usage: deep DEPTH
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
fn leaf() -> u64 {
    (0..black_box(250_000_000u64)).fold(1, |hash: u64, i| hash.wrapping_mul(65599).wrapping_add(i ^ hash >> 7))
}

#[no_mangle]
#[inline(never)]
fn ping(depth: u64) -> u64 {
    black_box(if depth > 1 { pong(depth - 1) } else { leaf() }) + depth
}

#[no_mangle]
#[inline(never)]
fn pong(depth: u64) -> u64 {
    black_box(if depth > 1 { ping(depth - 1) } else { leaf() }) ^ depth
}

fn main() {
    black_box(ping(std::env::args().nth(1).unwrap().parse().unwrap()));
}
