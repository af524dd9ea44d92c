//! Commands on dense and keyed counters. They wait until the end of the turn and then share one commit, or one
//! forward to each owner; the replies of other commands are written around the places that they leave.

use fahao_core::{Error, Result};
use fahao_engine::{CounterAction, CounterOp, CounterReply};

use super::command::Counter;
use super::connection::Connection;
use super::deferred::Shape;
use crate::service::{CounterBatch, Target};

impl Connection<'_> {
    pub(super) fn defer(&mut self, target: Target, key: Option<&[u8]>, action: CounterAction, shape: Shape) {
        if let Some(count) = action.count() {
            self.deferred.ids += count as usize;
        }
        let op = CounterOp { key: key.map(Vec::from), action };
        match self.session.enqueue(&mut self.deferred.batch, target, op) {
            Ok(()) => self.deferred.places.push((self.output.bytes.len(), shape)),
            Err(error) => self.refuse(&error),
        }
    }

    pub(super) async fn counter(&mut self, command: Counter<'_>) -> Result<()> {
        let current = CounterAction::Current;
        let (key, action, shape) = match command {
            Counter::Get(key) => (key, current, Shape::Value),
            Counter::GetInteger(key) => (key, current, Shape::Integer),
            Counter::Set { key, value, if_absent: false } => (key, CounterAction::SetAbove(value), Shape::Ok),
            Counter::Set { key, value, .. } => (key, CounterAction::SetIfAbsent(value), Shape::OkIfChanged),
            Counter::SetNx { key, value } => (key, CounterAction::SetIfAbsent(value), Shape::Changed),
            Counter::Expire(key) => (key, current, Shape::IfPresent(":1\r\n", ":0\r\n")),
            Counter::Persist(key) => (key, current, Shape::IfPresent(":0\r\n", ":0\r\n")),
            Counter::Ttl(key) => (key, current, Shape::IfPresent(":-1\r\n", ":-2\r\n")),
            Counter::Type(key) => (key, current, Shape::IfPresent("+string\r\n", "+none\r\n")),
            Counter::Exists(mut keys) if keys.places.len() == 1 => {
                (keys.next().unwrap_or_default(), current, Shape::IfPresent(":1\r\n", ":0\r\n"))
            }
            Counter::GetMany(keys) | Counter::Exists(keys) => {
                return self.read_many(keys.collect(), matches!(command, Counter::GetMany(_))).await;
            }
        };
        let (target, keyed) = self.session.route(key).await?;
        self.defer(target, keyed.then_some(key), action, shape);
        Ok(())
    }

    /// Reads several counters for one reply, which is an error if any of them fails.
    async fn read_many(&mut self, keys: Vec<&[u8]>, as_values: bool) -> Result<()> {
        let mut batch = CounterBatch::default();
        for &key in &keys {
            let (target, keyed) = self.session.route(key).await?;
            let op = CounterOp { key: keyed.then(|| key.to_vec()), action: CounterAction::Current };
            self.session.enqueue(&mut batch, target, op)?;
        }
        self.settle().await;
        let replies = self.session.commit(&mut batch).await.into_iter().collect::<Result<Vec<_>>>()?;
        if as_values {
            self.output.array(replies.len());
            replies.into_iter().for_each(|reply| self.print(Shape::Value, Ok(reply)));
        } else {
            self.output.integer(
                replies.iter().filter(|reply| matches!(reply, CounterReply::Current(Some(_)))).count(),
            );
        }
        Ok(())
    }

    /// Runs what has been deferred, and puts each reply in its place.
    pub(super) async fn settle(&mut self) {
        if self.deferred.is_empty() {
            return;
        }
        if self.deferred.transactions.is_empty() {
            let replies = self.session.commit(&mut self.deferred.batch).await;
            return self.put_in_place(replies, Self::print);
        }
        let outputs = self.session.transact(&mut self.deferred.transactions).await;
        self.put_in_place(outputs, |this, _, output| match output {
            Ok(output) => this.output.raw(&output),
            Err(error) => this.refuse(&error),
        });
        #[cfg(feature = "lua")]
        self.pay_for_overrun().await;
    }

    fn put_in_place<T>(&mut self, replies: Vec<T>, print: impl Fn(&mut Self, Shape, T)) {
        let first = self.deferred.places[0].0;
        let (around, mut copied) = (self.output.bytes.split_off(first), 0);
        for ((place, shape), reply) in std::mem::take(&mut self.deferred.places).into_iter().zip(replies) {
            self.output.raw(&around[copied..place - first]);
            copied = place - first;
            print(self, shape, reply);
        }
        self.output.raw(&around[copied..]);
        self.deferred.ids = 0;
    }

    fn print(&mut self, shape: Shape, reply: Result<CounterReply>) {
        let output = &mut self.output;
        match (shape, reply) {
            (_, Err(error)) => self.refuse(&error),
            (Shape::Top, Ok(CounterReply::Issued(ids))) => {
                match ids.try_integers().ok().and_then(Iterator::last) {
                    Some(top) => output.id(top),
                    None => self.refuse(&Error::unavailable("no answer came: retry")),
                }
            }
            (Shape::Bulk, Ok(CounterReply::Issued(ids))) => output.bulks(&ids),
            (Shape::Array, Ok(CounterReply::Issued(ids))) => {
                output.array(ids.len());
                output.bulks(&ids);
            }
            (Shape::Value, Ok(CounterReply::Current(Some(last)))) => {
                output.bulk(itoa::Buffer::new().format(last))
            }
            (Shape::Value, Ok(CounterReply::Current(None))) => output.null(),
            (Shape::Integer, Ok(CounterReply::Current(last))) => output.id(last.unwrap_or(0)),
            (Shape::OkIfChanged, Ok(CounterReply::Changed(false))) => output.null(),
            (Shape::Ok | Shape::OkIfChanged, Ok(CounterReply::Changed(_))) => output.ok(),
            (Shape::Changed, Ok(CounterReply::Changed(changed))) => output.integer(u8::from(changed)),
            (Shape::IfPresent(present, absent), Ok(CounterReply::Current(last))) => {
                output.raw(if last.is_some() { present } else { absent }.as_bytes());
            }
            _ => self.refuse(&Error::unavailable("the answer did not fit the command: retry")),
        }
    }
}
