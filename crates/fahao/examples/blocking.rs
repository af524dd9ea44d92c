//! IDs from several threads: `cargo run -p fahao --example blocking`.

use std::thread;

use fahao::{Definition, Request};

fn main() -> fahao::Result<()> {
    let url = std::env::args().nth(1).unwrap_or("sqlite://fahao-data/example.db".into());
    let engine = fahao::open(&url)?;

    let orders = engine.ensure("orders", Definition::snowflake()).wait()?;
    let id = orders.next_string()?;
    println!("{}", orders.decode(&id)?);
    println!("a batch: {:?}", orders.integers(&Request::new(3))?);

    // A handle for each thread is fastest. Its IDs rise per handle.
    let rows = engine.ensure("rows", Definition::sequence()).wait()?;
    let workers = [rows.local(), rows.local()].map(|mut local| thread::spawn(move || local.next_u64()));
    for worker in workers {
        println!("row {}", worker.join().expect("the thread does not panic")?);
    }
    Ok(())
}
