//! The commands and their flags.

use std::{ffi::OsString, process::ExitCode};

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand, value_parser};
use clap_complete::Shell;

use crate::logging::{self, Logging};
use crate::{client, config, dev, doctor, mcp};

pub enum Invocation {
    Serve(Box<Role>, Logging),
    Client(Box<client::Command>),
    Doctor(Box<doctor::Options>),
    /// A shell's completion script.
    Completions(Vec<u8>),
}

pub enum Role {
    Dispatcher(Box<drover_dispatcher::Options>),
    Worker(Box<drover_worker::Options>),
    Dev(dev::Options),
    Demo(dev::Passed),
    Mcp(mcp::Options, dev::Passed),
    Rebuild(Box<drover_store::Options>),
    Rekey(Box<drover_store::Options>),
}

pub fn parse(argv: Vec<OsString>) -> Result<Invocation, clap::Error> {
    // A client command is started for each call, and has no use for the servers' flags.
    let is_client = is_client(&argv);
    let matches =
        config::parse(if is_client && !config::may_name_file(&argv) { with_clients(root()) } else { command() }, argv)?;
    let Some((name, flags)) = matches.subcommand() else { unreachable!("a subcommand is required") };
    Ok(match name {
        _ if is_client => Invocation::Client(Box::new(FromArgMatches::from_arg_matches(&matches)?)),
        "doctor" => Invocation::Doctor(Box::new(doctor::Options::read(flags)?)),
        "completions" => Invocation::Completions(completions(*flags.get_one("shell").expect("it is required"))),
        _ => Invocation::Serve(Box::new(role(name, flags)?), Logging::from_arg_matches(flags)?),
    })
}

fn is_client(argv: &[OsString]) -> bool {
    argv.get(1).and_then(|name| name.to_str()).is_some_and(client::Command::has_subcommand)
}

/// Tells why the command line was not taken: as JSON, if what can be made out of it asks for that.
pub fn refuse(error: &clap::Error, argv: &[OsString]) -> ExitCode {
    let words =
        Vec::from_iter(argv.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--"));
    let variable = |name| std::env::var(format!("{}{name}", config::PREFIX)).unwrap_or_default();
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").trim_end();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit()
    } else if is_client(argv) {
        if words.contains(&"--json") || ["true", "1", "yes", "on"].contains(&&*variable("JSON")) {
            return client::refuse_as_json(message);
        }
    } else if words.contains(&"--log-format=json")
        || words.windows(2).any(|pair| pair == ["--log-format", "json"])
        || variable("LOG_FORMAT") == "json"
    {
        logging::fatal(message, true);
        return ExitCode::from(2);
    }
    error.exit()
}

fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut config::extend(command()), "drover", &mut script);
    script
}

fn root() -> Command {
    Command::new("drover").version(env!("CARGO_PKG_VERSION")).subcommand_required(true).arg_required_else_help(true)
}

fn with_clients(command: Command) -> Command {
    client::Command::augment_subcommands(command).about(env!("CARGO_PKG_DESCRIPTION"))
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
        "rekey" => Role::Rekey(Box::new(FromArgMatches::from_arg_matches(flags)?)),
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
    let servers = root().subcommands([
        about(demo, "Watch a logged-in session survive a move, a pause and the death of its worker"),
        about(dev, "Run a whole fleet on this machine"),
        about(mcp, "Serve browser tools to an MCP client on standard input and output"),
        about(dispatcher(), "Serve the NATS and HTTP doors, and place sessions on workers"),
        about(worker(), "Run browser sessions"),
        about(
            flags::<drover_store::Options>("rebuild"),
            "Bring sessions back from their snapshots, after Redis has lost its data",
        ),
        about(
            flags::<drover_store::Options>("rekey"),
            "Rewrite sessions and saved logins under the first encryption key",
        ),
    ]);
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell));
    with_clients(servers).subcommands([
        about(
            doctor::Options::command(),
            "Check Chrome, the jail, NATS, Redis and the store, and name the fix for each failure",
        ),
        about(Command::new("completions").arg(shell), "Print the script that completes these commands in a shell"),
    ])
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
    fn each_command_that_needs_no_flag_can_read_its_own() {
        for name in ["demo", "dev", "doctor", "mcp", "run", "workers"] {
            assert!(parse(vec!["drover".into(), name.into()]).is_ok(), "{name}");
        }
    }

    #[test]
    fn the_flags_are_consistent_and_each_is_in_the_manual() {
        let command = config::extend(command());
        command.clone().debug_assert();
        let manual = concat!(include_str!("../docs/configuration.md"), include_str!("../docs/cli.md"));
        let flags = config::all_flags(&command).into_iter();
        let missing: Vec<_> = flags.filter(|flag| !manual.contains(&format!("`--{flag}`"))).collect();
        assert!(missing.is_empty(), "the manual lacks {missing:?}");
    }
}
