//! What passes between processes: forwards to a generator's owner or to a peer with a reserve, and grants for clients.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_engine::Run;
use fahao_engine::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest, async_trait};
use fahao_engine::link::{self, Dial, Stream};
use parking_lot::Mutex;
use tokio::io::{
    AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, ReadHalf, WriteHalf, duplex, split,
};

use super::{Process, note, sleep};
use crate::history::Forwarded;

const LONGEST_MESSAGE: usize = 4096;

/// Takes a message from one process to another. False if it is lost.
async fn travel(from: &Process, to: &Process) -> bool {
    let world = &from.world;
    if !from.awake().await {
        return false;
    }
    let cut_until = [from, to].map(|end| end.machine().state().cut_from_peers_until).into_iter().max();
    let mut delay = cut_until.unwrap_or(0).saturating_sub(world.now()) + world.dice.between(1, 3);
    let is_struck = from.is_struck(world.scenario.odds.message);
    let is_lost = is_struck && world.dice.one_in(2);
    if is_struck {
        delay += if is_lost { 0 } else { world.some_time() };
        note!(world, "a message from {from} to {to} takes {delay} ms, lost: {is_lost}");
    }
    sleep(delay).await;
    !is_lost
}

/// Passes on in order what one end says, until some of it is lost or either end hangs up.
async fn pass_on(
    (from, source): (&Process, ReadHalf<DuplexStream>),
    (to, mut sink): (&Process, WriteHalf<DuplexStream>),
    request: &Mutex<String>,
) -> io::Result<()> {
    let (mut source, mut message) = (BufReader::new(source), Vec::new());
    while source.read_until(b'\n', &mut message).await? > 0 {
        // Lines that were written together travel together.
        while source.buffer().contains(&b'\n') {
            source.read_until(b'\n', &mut message).await?;
        }
        if !travel(from, to).await {
            break;
        }
        let text = String::from_utf8_lossy(&message).into_owned();
        note!(from.world, "{from} tells {to}: {}", text.trim_matches(['\0', '\n']));
        if text.starts_with("{\"spared\"") {
            note_forwarded(from, to, &request.lock(), &text);
        }
        *request.lock() = text;
        sink.write_all(&std::mem::take(&mut message)).await?;
    }
    Ok(())
}

async fn relay([(caller, near), (callee, far)]: [(Arc<Process>, DuplexStream); 2]) -> io::Result<()> {
    let ((calls, to_caller), (replies, to_callee), request) = (split(near), split(far), Mutex::default());
    tokio::select! {
        biased;
        ended = pass_on((&caller, calls), (&callee, to_callee), &request) => ended,
        ended = pass_on((&callee, replies), (&caller, to_caller), &request) => ended,
    }
}

/// Records whose reserve the numbers in an `answer` came from.
fn note_forwarded(from: &Process, to: &Process, request: &str, answer: &str) {
    let generator = request.split('"').nth(3).unwrap_or_default();
    let runs = answer.split("\"first\"").skip(1).filter_map(|run| {
        let mut values = run.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse::<u128>().ok());
        let (first, count, step) = (values.next()?, values.next()?, values.next()?);
        Some(Forwarded {
            generator: generator.into(),
            from: from.id,
            to: to.id,
            numbers: first..first + count * step,
        })
    });
    from.world.history.lock().forwarded.extend(runs);
}

/// A process's way to the nodes.
pub(crate) struct Remote {
    pub(crate) process: Arc<Process>,
    /// The generator that it borrows from, if it is a client.
    pub(crate) generator: &'static str,
}

#[async_trait]
impl Dial for Remote {
    async fn dial(&self, address: &str) -> io::Result<Box<dyn Stream>> {
        let machine: usize = address.parse().map_err(io::Error::other)?;
        let peer = self.process.world.machines[machine].process();
        let Some((engine, peer)) = peer.and_then(|peer| Some((peer.engine()?, peer))) else {
            return Err(io::ErrorKind::ConnectionRefused.into());
        };
        let ((own, near), (far, theirs)) = (duplex(LONGEST_MESSAGE), duplex(LONGEST_MESSAGE));
        peer.spawn(link::serve(engine, theirs));
        tokio::spawn(relay([(self.process.clone(), near), (peer, far)]));
        Ok(Box::new(own))
    }
}

impl Remote {
    /// Makes a call on some node's grants. It may be carried out after the client has given up.
    async fn borrow<T, F>(&self, call: impl FnOnce(Arc<dyn Grants>) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let (client, name) = (self.process.clone(), self.generator);
        let exchange = tokio::spawn(async move {
            let node = client.world.some_node()?;
            let (engine, client_name) = (node.engine()?, client.id.to_string());
            travel(&client, &node).await.then_some(())?;
            let lend = async move { call(engine.generator(name).await?.lend(&client_name)?).await };
            let answer = node.ask(lend).await?;
            travel(&node, &client).await.then_some(answer)
        });
        let answer = tokio::time::timeout(Duration::from_secs(2), exchange).await;
        answer
            .ok()
            .and_then(Result::ok)
            .flatten()
            .unwrap_or_else(|| Err(Error::unavailable("no answer came")))
    }
}

#[async_trait]
impl Grants for Remote {
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant> {
        self.borrow(|grants| async move { grants.range(request).await }).await
    }

    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()> {
        let receipt = receipt.to_owned();
        self.borrow(move |grants| async move { grants.give_back_range(&receipt, unused).await }).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        self.borrow(move |grants| async move { grants.claim(request).await }).await
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        let window = window.clone();
        self.borrow(move |grants| async move { grants.extend(&window, request).await }).await
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        let window = window.clone();
        self.borrow(move |grants| async move { grants.give_back_window(&window, unused).await }).await
    }
}
