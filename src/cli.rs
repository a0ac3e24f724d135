//! The commands and their flags.

use std::ffi::OsString;

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};

use crate::logging::Logging;
use crate::{client, config, dev, mcp};

pub enum Invocation {
    Serve(Box<Role>, Logging),
    Client(Box<client::Command>),
}

pub enum Role {
    Dispatcher(Box<drover_dispatcher::Options>),
    Worker(Box<drover_worker::Options>),
    Dev(dev::Options),
    Demo(dev::Passed),
    Mcp(mcp::Options, dev::Passed),
    Rebuild(Box<drover_store::Options>),
}

pub fn parse(argv: Vec<OsString>) -> Result<Invocation, clap::Error> {
    let matches = config::parse(command(), argv)?;
    let Some((name, flags)) = matches.subcommand() else { unreachable!("a subcommand is required") };
    if client::Command::has_subcommand(name) {
        return Ok(Invocation::Client(Box::new(FromArgMatches::from_arg_matches(&matches)?)));
    }
    Ok(Invocation::Serve(Box::new(role(name, flags)?), Logging::from_arg_matches(flags)?))
}

fn role(name: &str, flags: &ArgMatches) -> Result<Role, clap::Error> {
    let passed = || dev::Passed::read(flags, &dispatcher(), &worker());
    Ok(match name {
        "dispatcher" => Role::Dispatcher(Box::new(FromArgMatches::from_arg_matches(flags)?)),
        "worker" => Role::Worker(Box::new(FromArgMatches::from_arg_matches(flags)?)),
        "dev" => Role::Dev(dev::Options { passed: passed()?, ..FromArgMatches::from_arg_matches(flags)? }),
        "demo" => Role::Demo(passed()?),
        "mcp" => Role::Mcp(FromArgMatches::from_arg_matches(flags)?, passed()?),
        "rebuild" => Role::Rebuild(Box::new(FromArgMatches::from_arg_matches(flags)?)),
        _ => unreachable!("clap knows only these"),
    })
}

fn command() -> Command {
    let dev = dev::Passed::offer(dev::Options::augment_args(Command::new("dev")), &dispatcher(), &worker(), |_| true);
    // The demo takes no `--store`, so that a variable meant for a real fleet cannot send it there.
    let for_demo = |flag: &str| {
        ["allow-private-network", "chrome", "isolation", "lease-ttl", "log", "log-format", "otlp-endpoint"]
            .contains(&flag)
    };
    let demo = dev::Passed::offer(Command::new("demo"), &dispatcher(), &worker(), for_demo)
        .mut_arg("log", |log| log.default_value("error"))
        .mut_arg("lease_ttl", |ttl| ttl.default_value("2"));
    let for_mcp = |flag: &str| for_demo(flag) || flag.starts_with("model");
    let mcp = dev::Passed::offer(mcp::Options::augment_args(Command::new("mcp")), &dispatcher(), &worker(), for_mcp);
    let about = |command: Command, about: &'static str| command.about(about).long_about(None);
    let servers = Command::new("drover")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            about(demo, "Watch a logged-in session survive a move, a pause and the death of its worker"),
            about(dev, "Run a whole fleet on this machine"),
            about(mcp, "Serve browser tools to an MCP client on standard input and output"),
            about(dispatcher(), "Serve the NATS and HTTP doors, and place sessions on workers"),
            about(worker(), "Run browser sessions"),
            about(
                flags::<drover_store::Options>("rebuild"),
                "Bring sessions back from their snapshots, after Redis has lost its data",
            ),
        ]);
    client::Command::augment_subcommands(servers).about(env!("CARGO_PKG_DESCRIPTION"))
}

fn dispatcher() -> Command {
    flags::<drover_dispatcher::Options>("dispatcher")
}

fn worker() -> Command {
    flags::<drover_worker::Options>("worker")
}

/// A subcommand with the flags of `Options`, and those for logs.
fn flags<Options: Args>(name: &'static str) -> Command {
    Logging::augment_args(Options::augment_args(Command::new(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent_and_each_is_in_the_manual() {
        let command = config::extend(command());
        command.clone().debug_assert();
        let manual = concat!(include_str!("../docs/configuration.md"), include_str!("../docs/cli.md"));
        let flags = command.get_subcommands().flat_map(Command::get_arguments).filter_map(|arg| arg.get_long());
        let missing: Vec<_> = flags.filter(|flag| !manual.contains(&format!("`--{flag}`"))).collect();
        assert!(missing.is_empty(), "the manual lacks {missing:?}");
    }
}
