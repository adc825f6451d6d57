// A test whose two threads may draw the same ticket. Build it with `rustc --test`.
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

static NEXT: AtomicUsize = AtomicUsize::new(0);

fn draw() -> usize {
    let ticket = NEXT.load(SeqCst);
    NEXT.store(ticket + 1, SeqCst);
    ticket
}

#[test]
fn tickets_differ() {
    let (first, second) = (thread::spawn(draw), thread::spawn(draw));
    assert_ne!(first.join().unwrap(), second.join().unwrap());
}
