//! `serve PORT` runs tsoracle on its file driver. `call PORT CALLERS SECONDS FLUSH_MS` has so many tasks on one thread
//! share its client, and prints the microseconds that each timestamp took.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tsoracle_client::ClientBuilder;
use tsoracle_driver_file::FileDriver;
use tsoracle_server::Server;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

async fn serve(port: &str) -> Result<()> {
    let server = Server::builder().consensus_driver(FileDriver::open_or_init("tsoracle-data")?).build()?;
    Ok(server.serve(format!("127.0.0.1:{port}").parse()?).await?)
}

async fn call(port: &str, callers: usize, length: Duration, flush: Duration) -> Result<()> {
    let builder = ClientBuilder::endpoints(vec![format!("http://127.0.0.1:{port}")]);
    let client = Arc::new(builder.batch_flush_interval(flush).build().await?);
    client.get_ts().await?;
    let (began, mut tasks) = (Instant::now(), tokio::task::JoinSet::new());
    for _ in 0..callers {
        let client = client.clone();
        tasks.spawn(async move {
            let mut count = 0_u64;
            while count % 16 != 0 || began.elapsed() < length {
                client.get_ts().await.expect("tsoracle issues");
                count += 1;
            }
            count
        });
    }
    let count: u64 = tasks.join_all().await.iter().sum();
    println!("{}", began.elapsed().as_secs_f64() * 1e6 / count as f64);
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", port] => runtime.block_on(serve(port)),
        ["call", port, callers, seconds, flush_ms] => {
            let (length, flush) =
                (Duration::from_secs_f64(seconds.parse()?), Duration::from_millis(flush_ms.parse()?));
            runtime.block_on(call(port, callers.parse()?, length, flush))
        }
        _ => Err("usage: tsoracle-peer serve PORT | call PORT CALLERS SECONDS FLUSH_MS".into()),
    }
}
