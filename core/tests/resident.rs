//! What one thread has freed does not count against a process for ever. This is a process of its own,
//! because it measures all of its memory.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, thread};

use tamis_core::{
    arena::resident::keep_within_budget,
    budget::{Budget, Buffer},
};

const BUDGET_MIB: usize = 128;
const HELD_MIB: usize = 90;

fn peak_resident_mib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    let kib: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib >> 10
}

fn fill(budget: &Budget) -> Vec<Buffer<u8>> {
    let mebibyte = |_| Buffer::filled(budget, 1 << 20, 1).unwrap();
    (0..HELD_MIB).map(mebibyte).collect()
}

#[test]
fn memory_that_another_thread_has_freed_is_given_back_near_the_limit() {
    keep_within_budget();
    let budget = Budget::new(BUDGET_MIB << 20);
    let mut earlier = thread::scope(|scope| scope.spawn(|| fill(&budget)).join().unwrap());
    // Those that stay keep the allocator from giving the others back by itself.
    let staying: Vec<_> = earlier.drain(..).step_by(10).collect();
    let later = fill(&budget);
    assert!(peak_resident_mib() <= BUDGET_MIB, "{}", peak_resident_mib());
    drop((staying, later));
}
