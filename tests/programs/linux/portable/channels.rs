// Four threads count primes and send them down a channel, and a fifth one's panic is caught.
use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;

fn main() {
    let (sender, receiver) = mpsc::sync_channel(4);
    for first in 0..4u32 {
        let sender = sender.clone();
        thread::spawn(move || {
            for n in (2 + first..2000).step_by(4) {
                if (2..n).take_while(|d| d * d <= n).all(|d| n % d != 0) {
                    sender.send(n).unwrap();
                }
            }
        });
    }
    drop(sender);
    let mut by_last_digit = HashMap::new();
    for prime in receiver {
        *by_last_digit.entry(prime % 10).or_insert(0) += 1;
    }
    let mut counts: Vec<_> = by_last_digit.into_iter().collect();
    counts.sort();
    println!("{counts:?}");
    let failed = thread::spawn(|| std::panic::resume_unwind(Box::new(()))).join();
    println!("panicked: {}", failed.is_err());
}
