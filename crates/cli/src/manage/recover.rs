//! `fahao recover`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fahao::{Options, RecoveryOptions, RecoveryPlan};
use fahao_core::{format_duration, parse_duration};
use fahao_server::Config;
use fahao_wire::client::{Call, Method, generator_path};
use fahao_wire::{self as wire, Number};

use super::way::{Way, no_store};
use crate::exit::say;

const EXAMPLES: &str = "\
With no flag it goes through the server if one answers, and otherwise to the store that a bare `fahao serve`
would open here, FAHAO_CONFIG, FAHAO_STORE and FAHAO_DATA_DIR included.

Examples:
  fahao recover --plan --lost 90m --rate 500
  fahao recover --margin 7300000 --margin invoice=2000
  fahao recover --margin 50000 --data-dir fahao-data
  fahao recover --lift invoice";

/// Resume after the store lost writes, was restored, or was copied
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Recover {
    /// How many numbers every counter skips [default: 1000000]. NAME=N is one generator's, in seconds for a snowflake
    #[arg(long, value_name = "[NAME=]N", value_parser = margin)]
    margin: Vec<(Option<String>, u64)>,
    /// The site whose store this is, such as site1. Needed only if the store has lost a split
    #[arg(long, value_name = "NAME", conflicts_with_all = ["plan", "lift"])]
    site: Option<String>,
    /// Change nothing: show what is known, and propose the margins
    #[arg(long, conflicts_with = "margin")]
    plan: bool,
    /// For the plan: how much time the store has lost, such as 90m
    #[arg(long, value_name = "TIME", requires = "plan", conflicts_with_all = ["margin", "lift"], value_parser = parse_duration)]
    lost: Option<Duration>,
    /// For the plan: the most IDs that any one counter issues in a second
    #[arg(long, value_name = "N", requires = "plan", conflicts_with_all = ["margin", "lift"], value_parser = clap::value_parser!(u64).range(1..))]
    rate: Option<u64>,
    /// End the floor that a recovery left on this sequence, or the refusal of its source
    #[arg(long, value_name = "NAME", conflicts_with_all = ["margin", "plan"])]
    lift: Option<String>,
    #[command(flatten)]
    way: Way,
}

fn margin(text: &str) -> Result<(Option<String>, u64)> {
    let (name, number) = text.rsplit_once('=').map_or((None, text), |(name, number)| (Some(name), number));
    Ok((name.map(Into::into), number.parse().context("give a whole number, or NAME=NUMBER")?))
}

impl Recover {
    pub fn run(mut self) -> Result<()> {
        match self.lift.take() {
            Some(name) => self.lift(&name),
            None if self.plan => self.plan(),
            None => self.recover(),
        }
    }

    fn recover(self) -> Result<()> {
        let mut recovery = RecoveryOptions::default();
        for (name, margin) in self.margin {
            let earlier = match name {
                Some(name) => recovery.margins.insert(name, margin),
                None => recovery.margin.replace(margin),
            };
            ensure!(earlier.is_none(), "--margin is given twice for the same counters: keep one");
        }
        let margins = recovery.margins.iter().map(|(name, margin)| (name.clone(), Number(*margin))).collect();
        recovery.site = self.site.clone();
        let body = wire::Recover { margin: recovery.margin.map(Number), margins, site: self.site };
        let call = Call::post("/v1/recover", &body);
        if let Some((node, _)) = self.way.through_a_node(&call)? {
            return say(format!("recovered the cluster of {node}"));
        }
        let config = self.way.config()?;

        // Opening would create what is missing, and a slip of the finger would pass for a recovery.
        let url = config.store_url();
        let file = url.strip_prefix("sqlite://");
        if let Some(file) = file.filter(|file| !Path::new(file).exists()) {
            ensure!(config.data_dir.join("node-0").exists(), no_store(file));
        }
        let options = if config.data_dir.is_dir() { config.engine_options() } else { declared(&config) };
        fahao::recover_with(&url, options, recovery)?;
        say(format!("recovered {}; nodes can start on it again", file.unwrap_or("the store")))
    }

    fn plan(self) -> Result<()> {
        let lost = self.lost.map(|lost| format!("lost={}", format_duration(lost)));
        let query: Vec<_> = lost.into_iter().chain(self.rate.map(|rate| format!("rate={rate}"))).collect();
        let plan =
            match self.way.through_a_node(&Call::get(format!("/v1/recover/plan?{}", query.join("&"))))? {
                Some((_, reply)) => reply.parse()?,
                None => {
                    let mut recovery = RecoveryOptions::default();
                    (recovery.lost, recovery.rate) = (self.lost, self.rate);
                    fahao::plan_recovery(&existing_store(&self.way.config()?)?, recovery)?
                }
            };
        say(describe(&plan, self.lost.is_some() && self.rate.is_some()))
    }

    fn lift(self, name: &str) -> Result<()> {
        if self.way.through_a_node(&Call::new(Method::POST, generator_path(name) + "/lift"))?.is_none() {
            let config = self.way.config()?;
            let options = declared(&config).trust_store(config.trust_store);
            fahao::open_with(&existing_store(&config)?, options)?.lift(name).wait()?;
        }
        say(format!("lifted {name}"))
    }
}

fn declared(config: &Config) -> Options {
    let declare = |options: Options, (name, definition)| options.declare(name, Clone::clone(definition));
    config.generators.iter().fold(Options::new(), declare)
}

/// The store's URL, unless it is a SQLite file that opening would create.
fn existing_store(config: &Config) -> Result<String> {
    let url = config.store_url();
    match url.strip_prefix("sqlite://").filter(|file| !Path::new(file).exists()) {
        Some(file) => Err(no_store(file)),
        None => Ok(url),
    }
}

fn describe(plan: &RecoveryPlan, is_informed: bool) -> String {
    let mut text = match &plan.halted {
        Some(reason) => format!("Issuing has stopped, because {reason}.\n"),
        None => "No node has stopped the cluster.\n".into(),
    };
    if !plan.sites.is_empty() {
        text += &format!(
            "It would resume as {}. If the site's true share is narrower, do not recover it.\n",
            plan.site
        );
    } else if !plan.site.is_empty() {
        text += &format!(
            "It would resume as {}. If it has been moved or split since this store was last right, do not recover it.\n",
            plan.site
        );
    }
    if plan.missing.is_empty() {
        text += "The store shows no missing node.\n";
    } else {
        text += "These nodes have not reported lately. Stop any that runs and cannot reach this store:\n";
        text.extend(plan.missing.iter().map(|node| format!("  {node}\n")));
    }
    for generator in &plan.generators {
        let fahao::GeneratorPlan { name, known, margin, why, cost, .. } = generator;
        text += &format!("\n{name}\n  known   {known}\n  margin  {margin}: {why}\n  cost    {cost}\n");
    }
    if !is_informed {
        text += &format!(
            "\nThis takes {} s as lost. The store cannot know how much it has lost, or how busy that time was:\n\
             give both, with --lost and --rate.\n",
            plan.lost_seconds
        );
    }
    let named: String =
        plan.margins.iter().map(|(name, margin)| format!(" --margin {name}={margin}")).collect();
    if !plan.sites.is_empty() {
        text += "\nThe store has lost a split. For NAME below, give the site that has no other store.\n";
    }
    let site = if plan.sites.is_empty() { "" } else { " --site NAME" };
    text + &format!(
        "\nNothing was changed. To recover with these margins:\n  fahao recover{site} --margin {}{named}",
        plan.margin
    )
}
