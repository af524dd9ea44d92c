//! The operator defines a spare name anew, while nodes that know its first definition begin to issue from it.

use std::sync::Arc;

use fahao_core::{Definition, Order, Result};
use fahao_engine::{Engine, Request};

use super::Director;
use crate::history::Rule;
use crate::world::{note, sleep};

impl Director {
    pub(super) async fn define_anew(self: &Arc<Self>, engine: &Engine) -> Result<()> {
        let name = format!("spare{}", self.history.lock().moment());
        let order = self.dice.pick(&[Order::Trend, Order::Strict, Order::Dense]);
        let definition = |life: char| Definition::sequence().order(order).format(format!("{life}{{n}}"));
        engine.define(&name, definition('A')).await?;
        for _ in 0..3 {
            let Some((engine, node)) = self.some_node().and_then(|node| Some((node.engine()?, node))) else {
                continue;
            };
            let (director, name) = (self.clone(), name.clone());
            node.spawn(async move {
                let issued = director.issue_spare(&engine, &name).await;
                note!(director, "a call on {name} ends: {issued:?}");
            });
        }
        sleep(self.dice.spread(1, 100)).await;
        engine.delete(&name).await?;
        engine.define(&name, definition('B')).await?;
        self.note_life(&name, 'B');
        self.issue_spare(engine, &name).await
    }

    async fn issue_spare(&self, engine: &Engine, name: &str) -> Result<()> {
        let (generator, mut ids) = (engine.generator(name).await?, Default::default());
        sleep(self.dice.spread(1, 600)).await;
        generator.fill_async(&Request::new(1), &mut ids).await?;
        ids.strings().iter().filter_map(|id| id.chars().next()).for_each(|life| self.note_life(name, life));
        Ok(())
    }

    /// The two definitions stand for any two that may print one ID, so only one of them may ever be in use.
    fn note_life(&self, name: &str, life: char) {
        let history = &mut *self.history.lock();
        if *history.lives.entry(name.into()).or_insert(life) != life {
            history.violate(
                Rule::Unique,
                format!("{name} was defined anew, and issued by its first definition too"),
            );
        }
    }
}
