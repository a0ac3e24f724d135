//! The dispatcher's and worker's flags that `dev` takes, and passes on.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};

/// Flags that differ by process or join the fleet together, which `dev` therefore sets itself.
const MANAGED: &[&str] = &["advertise", "api-keys", "encryption-key", "listen", "nats", "redis", "scratch"];

/// Each role's flags, in the form of its `--config` file.
#[derive(Clone, Debug, Default)]
pub struct Passed {
    pub dispatcher: Table,
    pub worker: Table,
}

impl Passed {
    /// Adds to `command` those of both roles' flags that are `wanted`.
    pub fn offer(
        mut command: Command,
        dispatcher: &Command,
        worker: &Command,
        wanted: impl Fn(&str) -> bool,
    ) -> Command {
        for (heading, role) in [("Workers", worker), ("Dispatcher", dispatcher)] {
            for (flag, arg) in passable(role) {
                if !wanted(flag) || command.get_arguments().any(|known| known.get_long() == Some(flag)) {
                    continue;
                }
                let shared = [dispatcher, worker].iter().all(|role| passable(role).any(|(other, _)| other == flag));
                let heading = arg.get_help_heading().unwrap_or(if shared { "Dispatcher and workers" } else { heading });
                let arg = arg.clone().required(false).help_heading(heading.to_owned());
                command = command.arg(match flag {
                    "allow-private-network" => arg.default_value("true"),
                    "store" => arg.help("Where snapshots go: s3://bucket/prefix, or a folder [default: DIR/store]"),
                    _ => arg,
                });
            }
        }
        command
    }

    /// Reads the flags that [`Passed::offer`] added.
    pub fn read(matches: &ArgMatches, dispatcher: &Command, worker: &Command) -> Result<Self, clap::Error> {
        Ok(Self { dispatcher: table(matches, dispatcher)?, worker: table(matches, worker)? })
    }
}

/// A flag such as `nats-ca` goes with the server that it is named after.
fn is_managed(flag: &str) -> bool {
    MANAGED.contains(&flag) || flag.starts_with("nats-") || flag.starts_with("redis-")
}

fn passable(role: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    role.get_arguments().filter_map(|arg| Some((arg.get_long().filter(|flag| !is_managed(flag))?, arg)))
}

fn table(matches: &ArgMatches, role: &Command) -> Result<Table, clap::Error> {
    let mut table = Table::new();
    for (flag, arg) in passable(role) {
        let id = arg.get_id().as_str();
        let Ok(Some(values)) = matches.try_get_raw(id) else { continue };
        if matches.value_source(id) == Some(ValueSource::DefaultValue)
            && values.clone().eq(arg.get_default_values().iter().map(|value| value.as_os_str()))
        {
            continue;
        }
        let values = values.map(|value| value.to_str().map(Value::from)).collect::<Option<Vec<_>>>();
        let values =
            values.ok_or_else(|| clap::Error::raw(ErrorKind::InvalidUtf8, format!("--{flag} is not UTF-8\n")))?;
        table.insert(flag.to_owned(), Value::Array(values));
    }
    Ok(table)
}
