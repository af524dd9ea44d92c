//! Gap-free invoice numbers from async code: `cargo run -p fahao --example invoices`.

use fahao::{Definition, Options, Order, Request, Reset};

#[tokio::main(flavor = "current_thread")]
async fn main() -> fahao::Result<()> {
    let url = std::env::args().nth(1).unwrap_or("sqlite://fahao-data/example.db".into());
    let engine = fahao::open_async(&url, Options::new()).await?;
    let yearly =
        Definition::sequence().order(Order::Dense).reset(Reset::Yearly).format("INV-{date:%Y}-{n:6}");
    let invoices = engine.ensure("invoices", yearly).await?;

    // Each shop counts for itself, and a retry of one order gets the number that it got before.
    for order in ["order 1", "order 1", "order 2"] {
        let request = Request::new(1).key(b"shop 7").idempotency_key(order.as_bytes());
        println!("{order}: {}", invoices.strings_async(&request).await?[0]);
    }
    engine.close().await
}
