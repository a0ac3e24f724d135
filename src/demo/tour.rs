//! The demo's steps. Each prints what it read from the page or the shop, and fails if that is not what it should be.

use std::io::{Write, stdout};
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::shop::{self, Order, Shop};
use crate::client::Client;
use crate::dev::Fleet;

const SESSION: &str = "/v1/sessions/shopper";
const BASKET: &str = "a blanket and socks";
const NAME: &str = "Ada Lovelace";
const STREET: &str = "12 St James's Square";
const TOWN: &str = "London";

struct Tour(Client);

pub async fn run(fleet: &Fleet) -> anyhow::Result<()> {
    let shop = Shop::open().await.context("cannot start the shop")?;
    let tour = Tour(Client::new(&fleet.access.http_url, &fleet.access.api_key)?);

    timed("Create a session", tour.0.post("/v1/sessions", &json!({"name": "shopper"}))).await?;
    let shopping = [
        json!({"action": "goto", "url": shop.url}),
        fill("User", shop::USER),
        fill("Password", shop::PASSWORD),
        click("Sign in"),
        click("Add a blanket"),
        click("Add socks"),
        click("Check out"),
        fill("Name", NAME),
    ];
    timed("Sign in, shop and begin the order form, in one batch", tour.act(&shopping)).await?;
    tour.show([BASKET, NAME, "", ""]).await?;

    timed("Move the session to the other worker", tour.command("move")).await?;
    tour.show([BASKET, NAME, "", ""]).await?;

    timed("Pause it: no browser is left, only a snapshot", tour.command("pause")).await?;
    timed("Type the street, which resumes it", tour.act(&[fill("Street", STREET)])).await?;
    tour.show([BASKET, NAME, STREET, ""]).await?;

    let pid = tour.worker_pid().await?;
    ensure!(fleet.worker_pids().any(|own| own == pid), "the session is not on one of the demo's workers");
    kill_process(Pid::from_raw(pid.cast_signed()).context("a worker has a process id")?, Signal::KILL)?;
    say(&format!("kill -9 {pid}, the session's worker\n"))?;
    timed("Wait for the lease to run out and another worker to take over", tour.taken_over()).await?;
    timed("Type the town", tour.act(&[fill("Town", TOWN)])).await?;
    tour.show([BASKET, NAME, STREET, TOWN]).await?;

    timed("Place the order", tour.act(&[click("Place the order")])).await?;
    tour.command("release").await?;
    let books = shop.books().await;
    let order = Order { basket: BASKET.into(), name: NAME.into(), street: STREET.into(), town: TOWN.into() };
    ensure!(books.sign_ins.len() == 1, "the shop saw {} sign-ins", books.sign_ins.len());
    ensure!(books.orders == [order], "the shop got these orders: {:?}", books.orders);
    say(&format!("\nThe shop saw one sign-in and one order: {BASKET} for {NAME}, {STREET}, {TOWN}.\n"))?;
    say("Run `drover dev` for a fleet of your own.\n")
}

/// Prints `what`, does it, and prints how long it took.
pub async fn timed<T>(what: &str, step: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    say(&format!("{what:<64}"))?;
    let started = Instant::now();
    let outcome = step.await;
    say(&if outcome.is_ok() { format!("{:>6} ms\n", started.elapsed().as_millis()) } else { "failed\n".into() })?;
    outcome
}

impl Tour {
    async fn command(&self, command: &str) -> anyhow::Result<Value> {
        self.0.post(&format!("{SESSION}/{command}"), &json!({})).await
    }

    /// The last action's value.
    async fn act(&self, actions: &[Value]) -> anyhow::Result<Value> {
        let reply = self.0.post(&format!("{SESSION}/actions"), &json!({"actions": actions})).await?;
        let last =
            reply["results"].as_array().and_then(|results| results.last()).context("the batch has no results")?;
        if last["ok"] != true {
            bail!("{} failed: {}", last["action"], last["error"]);
        }
        Ok(last["value"].clone())
    }

    async fn worker_pid(&self) -> anyhow::Result<u32> {
        let (session, workers) = (self.0.get(SESSION).await?, self.0.get("/v1/workers").await?);
        let mut workers = workers["data"].as_array().into_iter().flatten();
        let worker = workers.find(|worker| worker["id"] == session["workerId"]).context("its worker is not listed")?;
        Ok(serde_json::from_value(worker["pid"].clone())?)
    }

    /// A command waits for the takeover. One that reached the worker as it died has an unknown outcome, and only
    /// because this one changes nothing may it be sent again.
    async fn taken_over(&self) -> anyhow::Result<Value> {
        let look = [json!({"action": "evaluate", "expression": "0"})];
        match self.act(&look).await {
            Ok(value) => Ok(value),
            Err(_) => self.act(&look).await,
        }
    }

    async fn show(&self, expected: [&str; 4]) -> anyhow::Result<()> {
        let expression = "[visitor.textContent, [...new FormData(document.forms[0]).values()]]";
        let page = self.act(&[json!({"action": "evaluate", "expression": expression})]).await?;
        let (visitor, form): (String, Vec<String>) = serde_json::from_value(page)?;
        ensure!(form == expected, "the form holds {form:?}, and should hold {expected:?}");
        let filled: Vec<_> = form.iter().map(String::as_str).filter(|value| !value.is_empty()).collect();
        say(&format!("  worker {}: {visitor}; {}\n", self.worker_pid().await?, filled.join("; ")))
    }
}

fn fill(label: &str, value: &str) -> Value {
    json!({"action": "fill", "selector": format!("label={label}"), "value": value})
}

fn click(text: &str) -> Value {
    json!({"action": "click", "selector": format!("text={text}")})
}

fn say(text: &str) -> anyhow::Result<()> {
    stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()).context("cannot write to stdout")
}
