//! `EVAL`, `EVALSHA` and `SCRIPT`. A script is one transaction over the dense counters that it declares.

mod lua;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;
use fahao_core::{Error, ErrorKind, Result};

use self::lua::{Digest, MAX_SCRIPT_BYTES};
use super::command::{Arguments, Eval, keyword};
use super::connection::Connection;
use super::deferred::Shape;
use super::output::{Dialect, Output};
use crate::service::{Keys, Program};
use crate::text::{quoted, whole_number};

/// What a script that was stopped costs its own connection, so that it cannot keep the committing thread busy.
const PENALTY: Duration = Duration::from_millis(100);
/// The processor time that the scripts of one turn may take together, in microseconds.
const TURN_US: u64 = 50_000;
/// What a script's reply counts as in a turn, in IDs.
const REPLY_IDS: usize = 64;

struct Call {
    digest: Digest,
    text: Arc<[u8]>,
    arguments: Vec<Vec<u8>>,
    dialect: Dialect,
    spent_us: Arc<AtomicU64>,
}

impl Call {
    fn answer(&self, keys: Option<Keys>) -> Result<(Option<Keys>, Vec<u8>)> {
        if self.spent_us.load(Relaxed) >= TURN_US {
            return Err(Error::invalid(
                "the scripts of this pipeline reached a limit, so this one was not run",
            ));
        }
        let began = ThreadTime::now();
        let ran = lua::run(&self.digest, &self.text, keys, &self.arguments, began);
        let is_stopped = ran.as_ref().is_err_and(|error| error.kind() == ErrorKind::TooLarge);
        self.spent_us
            .fetch_add(if is_stopped { TURN_US } else { began.elapsed().as_micros() as u64 }, Relaxed);
        let (keys, value) = ran?;
        let mut output = Output::new(self.dialect);
        output.value(&value);
        Ok((keys, output.bytes))
    }
}

impl Program for Call {
    fn run(&self, keys: Keys) -> Result<(Keys, Vec<u8>)> {
        self.answer(Some(keys)).map(|(keys, output)| (keys.expect("a script hands its keys back"), output))
    }
}

fn digest_of(text: &[u8]) -> Result<Digest> {
    if text.len() > MAX_SCRIPT_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, format!("a script may have {MAX_SCRIPT_BYTES} bytes")));
    }
    let sum = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, text);
    Ok(std::array::from_fn(|at| {
        b"0123456789abcdef"[usize::from(sum.as_ref()[at / 2] >> (4 - at % 2 * 4) & 15)]
    }))
}

fn read_digest(word: &[u8]) -> Digest {
    Digest::try_from(word).unwrap_or([0; 40]).map(|byte| byte.to_ascii_lowercase())
}

impl Connection<'_> {
    /// Defers a script to the end of the turn, where the scripts on one generator share a commit.
    pub(super) async fn eval(&mut self, Eval { script, by_digest, mut rest }: Eval<'_>) -> Result<()> {
        let count = whole_number("the number of keys", rest.next().unwrap_or_default())?;
        let count = usize::try_from(count).ok().filter(|&count| count <= rest.places.len());
        let count = count
            .ok_or_else(|| Error::invalid("the number of keys is greater than the number of arguments"))?;
        if rest.map(|argument| argument.len() + 16).sum::<usize>() > MAX_SCRIPT_BYTES {
            let detail = format!("a script's keys and arguments may have {MAX_SCRIPT_BYTES} bytes");
            return Err(Error::new(ErrorKind::TooLarge, detail));
        }
        let Some((digest, text)) = self.find_script(script, by_digest)? else {
            // Clients know these words, and send the text.
            self.output.raw(b"-NOSCRIPT No matching script. Please use EVAL.\r\n");
            return Ok(());
        };
        let keys: Vec<_> = rest.by_ref().take(count).map(Vec::from).collect();
        let (arguments, spent_us) = (rest.map(Vec::from).collect(), self.scripts.spent_us.clone());
        let call = Call { digest, text, arguments, dialect: self.output.dialect, spent_us };
        if keys.is_empty() {
            let answer = call.answer(None);
            self.pay_for_overrun().await;
            return answer.map(|(_, output)| self.output.raw(&output));
        }
        let admitted = self.session.admit(keys, call).await?;
        if !self.deferred.transactions.can_take(&admitted) {
            self.settle().await;
        }
        self.deferred.transactions.push(admitted);
        self.deferred.places.push((self.output.bytes.len(), Shape::Ok));
        self.deferred.ids += REPLY_IDS;
        Ok(())
    }

    fn find_script(&mut self, script: &[u8], by_digest: bool) -> Result<Option<(Digest, Arc<[u8]>)>> {
        let digest = match &self.scripts.last {
            _ if by_digest => read_digest(script),
            Some((digest, text)) if **text == *script => *digest,
            _ => digest_of(script)?,
        };
        self.scripts.last =
            self.session.script(&digest, (!by_digest).then_some(script))?.map(|text| (digest, text));
        Ok(self.scripts.last.clone())
    }

    /// Holds this connection back, if one of its scripts has reached a limit.
    pub(super) async fn pay_for_overrun(&mut self) {
        if self.scripts.spent_us.swap(0, Relaxed) >= TURN_US {
            tokio::time::sleep(PENALTY).await;
        }
    }

    pub(super) fn script_command(&mut self, mut arguments: Arguments) -> Result<()> {
        let subcommand = arguments.next().unwrap_or_default();
        match (keyword(subcommand, &mut [0; 16]), arguments.places.len()) {
            (b"LOAD", 1) => {
                let text = arguments.next().unwrap_or_default();
                let digest = digest_of(text)?;
                if self.session.script(&digest, None)?.is_none() {
                    lua::check(&digest, text)?;
                    self.session.script(&digest, Some(text))?;
                }
                self.output.bulk(digest);
            }
            (b"EXISTS", 1..) => {
                let found =
                    arguments.map(|word| Ok(self.session.script(&read_digest(word), None)?.is_some()));
                let found = found.collect::<Result<Vec<_>>>()?;
                self.output.array(found.len());
                found.into_iter().for_each(|is_kept| self.output.integer(u8::from(is_kept)));
            }
            (b"FLUSH", ..=1) => self.session.forget_scripts().map(|()| self.output.ok())?,
            (b"KILL", 0) => self.output.raw(b"-NOTBUSY No scripts in execution right now.\r\n"),
            _ => {
                let usage = "write SCRIPT LOAD text, SCRIPT EXISTS digest… or SCRIPT FLUSH";
                return Err(Error::invalid(format!("unknown use of SCRIPT {}: {usage}", quoted(subcommand))));
            }
        }
        Ok(())
    }
}
