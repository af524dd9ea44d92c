//! Prints 100 IDs from the node at the given address, and fails unless the library issues from a store of its own.

use fahao::{Definition, Request};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = fahao::open("sqlite://library.db")?;
    let own = engine.ensure("own", Definition::snowflake()).wait()?;
    assert!(own.next_u64()? < own.next_u64()?);

    let address = std::env::args().nth(1).ok_or("name a node")?;
    let client = fahao_client::Client::builder(&address).build()?;
    for id in client.generator("default").wait()?.integers(&Request::new(100))? {
        println!("{id}");
    }
    Ok(())
}
