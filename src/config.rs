//! Lets the environment and a TOML file give any flag. A flag beats the environment, which beats the file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use drover_schemas::decode;
use toml::{Table, Value};

const CONFIG: &str = "config";
/// The one flag whose empty list, which allows nothing, is not the same as no flag.
const ALLOWLIST: &str = "allowed-domains";

/// What the name of each flag's environment variable starts with.
pub const PREFIX: &str = "DROVER_";

pub fn parse(command: Command, mut argv: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let command = extend(command);
    if !may_name_file(&argv) {
        return command.try_get_matches_from(argv);
    }
    // A first pass finds the file. It requires nothing, since the file may give what is required.
    let lenient = command.clone().mut_subcommands(|sub| sub.mut_args(|arg| arg.required(false)));
    let first = lenient.try_get_matches_from(&argv);
    let chosen = first.as_ref().map(|matches| chosen(&command, matches)).unwrap_or_default();
    let Some(path) = chosen.last().and_then(|(_, given)| given.get_one::<PathBuf>(CONFIG).cloned()) else {
        return command.try_get_matches_from(argv);
    };

    let in_file = |cause: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{}: {cause}\n", path.display()));
    let flags = read(&path).and_then(|file| flags_from(&file, &command, &chosen)).map_err(|cause| in_file(&cause))?;
    // At the end they would be taken for part of `exec`'s command. At the start, an inner subcommand has not begun.
    let place = if chosen.len() == 1 { 2 } else { argv.iter().position(|word| word == "--").unwrap_or(argv.len()) };
    argv.splice(place..place, flags);
    command.try_get_matches_from(argv).map_err(|error| match error.kind() {
        ErrorKind::MissingRequiredArgument => error,
        // The first pass accepted everything else, so the file is at fault.
        _ => {
            let message = error.to_string();
            in_file(message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
        }
    })
}

/// Without a file, a command needs no other command's flags, and the command line is read once.
pub fn may_name_file(argv: &[OsString]) -> bool {
    std::env::var_os("DROVER_CONFIG").is_some()
        || argv.iter().any(|word| word.as_encoded_bytes().starts_with(b"--config"))
}

/// The subcommands that were named, outermost first, with what each was given.
fn chosen<'a>(command: &'a Command, matches: &'a ArgMatches) -> Vec<(&'a Command, &'a ArgMatches)> {
    let inner = |(command, matches): &(&'a Command, &'a ArgMatches)| {
        let (name, given) = matches.subcommand()?;
        Some((command.find_subcommand(name)?, given))
    };
    std::iter::successors(inner(&(command, matches)), inner).collect()
}

/// The flags of `command` and of all its subcommands, by their long names.
pub fn all_flags(command: &Command) -> Vec<&str> {
    let own = command.get_arguments().filter_map(Arg::get_long);
    own.chain(command.get_subcommands().flat_map(all_flags)).collect()
}

/// Gives each subcommand `--config`, and each flag its environment variable.
pub fn extend(command: Command) -> Command {
    let config = Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .global(true)
        .help_heading(None)
        .help("A TOML file of flags, such as capacity = 8");
    command.mut_subcommands(|sub| with_variables(sub.arg(&config)))
}

fn with_variables(command: Command) -> Command {
    command.mut_args(|arg| with_variable(with_negation(arg))).mut_subcommands(with_variables)
}

/// Lets a switch take `=false`, without which it could not override a source that turns it on.
fn with_negation(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let arg =
        if arg.get_default_values().is_empty() { arg.default_value("false").hide_default_value(true) } else { arg };
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
}

fn with_variable(arg: Arg) -> Arg {
    let Some(flag) = arg.get_long() else { return arg };
    let variable = format!("{PREFIX}{}", flag.to_uppercase().replace('-', "_"));
    // Compose files and CI systems write "not set" as an empty variable.
    if std::env::var_os(&variable).is_some_and(|value| value.is_empty()) {
        return arg;
    }
    arg.env(variable).hide_env_values(true)
}

fn read(path: &Path) -> Result<Table, String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    // The parser's own report quotes the line, which may hold a key.
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
        // These come with text that is pasted from a web page or a word processor, and cannot be seen.
        let pasted = line.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']);
        let hint = if pasted {
            "; the line has a no-break space, a zero-width one or a curly quote: type it again"
        } else {
            ""
        };
        format!("line {}: {}{hint}", before.split('\n').count(), error.message())
    })
}

/// The file's settings for the `chosen` subcommands that nothing stronger has given, as command-line words.
/// A key that only another subcommand takes is passed over, so that one file can serve every role.
fn flags_from(file: &Table, command: &Command, chosen: &[(&Command, &ArgMatches)]) -> Result<Vec<OsString>, String> {
    let settable = Vec::from_iter(all_flags(command).into_iter().filter(|flag| *flag != CONFIG));
    let mut words = Vec::new();
    for (key, value) in file {
        let flag = key.replace('_', "-");
        if !settable.contains(&&*flag) {
            return Err(decode::unknown("key", key, settable));
        }
        let values =
            texts(value).ok_or_else(|| format!("`{key}` takes text, a number, true, false or a list of those"))?;
        let mut taken = chosen.iter().flat_map(|(sub, given)| sub.get_arguments().map(move |arg| (arg, given)));
        let Some((arg, given)) = taken.find(|(arg, _)| arg.get_long() == Some(&flag)) else { continue };
        if matches!(
            given.value_source(arg.get_id().as_str()),
            Some(ValueSource::CommandLine | ValueSource::EnvVariable)
        ) {
            continue;
        }
        let is_list = matches!(arg.get_action(), ArgAction::Append) && !(values.is_empty() && flag == ALLOWLIST);
        let values = if is_list { values } else { vec![values.join(",")] };
        words.extend(values.iter().map(|value| format!("--{flag}={value}").into()));
    }
    Ok(words)
}

fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(switch) => Some(switch.to_string()),
        Value::Datetime(_) | Value::Array(_) | Value::Table(_) => None,
    };
    match value {
        Value::Array(items) => items.iter().map(text).collect(),
        single => Some(vec![text(single)?]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_with(file: &str, flags: &[&str]) -> Result<ArgMatches, String> {
        let flag = |name: &'static str| Arg::new(name).long(name);
        let herd = Command::new("herd").args([
            flag("herd-size").required(true).value_parser(clap::value_parser!(u8)),
            flag("herd-names").action(ArgAction::Append),
            flag("herd-keys"),
            flag("herd-loud").action(ArgAction::SetTrue),
        ]);
        let command = Command::new("drover").subcommands([herd, Command::new("dog").arg(flag("dog-name"))]);
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, file).unwrap();
        let argv = [&["drover", "herd", "--config", path.to_str().unwrap()], flags].concat();
        match parse(command, argv.iter().map(OsString::from).collect()) {
            Ok(mut matches) => Ok(matches.remove_subcommand().unwrap().1),
            Err(error) => Err(error.to_string().replace(path.to_str().unwrap(), "FILE")),
        }
    }

    #[test]
    fn a_file_gives_required_flags_lists_and_switches() {
        let clean =
            "herd-size = 3\nherd_names = ['a', '--b']\nherd-keys = ['k', 'l']\nherd-loud = true\ndog-name = 'x'\n";
        for file in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            let matches = parse_with(&file, &[]).unwrap();
            assert_eq!(matches.get_one("herd-size"), Some(&3_u8));
            assert_eq!(matches.get_many::<String>("herd-names").unwrap().collect::<Vec<_>>(), ["a", "--b"]);
            assert_eq!(matches.get_one::<String>("herd-keys").unwrap(), "k,l");
            assert!(matches.get_flag("herd-loud"));
        }
    }

    #[test]
    fn a_flag_replaces_the_files_value() {
        let flags = ["--herd-size=4", "--herd-names=c", "--herd-loud=false"];
        let matches = parse_with("herd-size = 3\nherd-names = ['a']\nherd-loud = true", &flags).unwrap();
        assert_eq!(matches.get_one("herd-size"), Some(&4_u8));
        assert_eq!(matches.get_many::<String>("herd-names").unwrap().collect::<Vec<_>>(), ["c"]);
        assert!(!matches.get_flag("herd-loud"));
    }

    #[test]
    fn a_refusal_names_the_file_and_the_cause() {
        for (file, expected) in [
            ("herd-sise = 3", "FILE: unknown key `herd-sise`; the nearest known one is `herd-size`"),
            ("config = 'other.toml'", "FILE: unknown key `config`"),
            ("herd-size = 'many'", "FILE: invalid value 'many' for '--herd-size"),
            ("[herd-size]\na = 1", "FILE: `herd-size` takes text"),
            ("herd-size = 3\nherd-keys = hunter2", "FILE: line 2: "),
            ("herd-size\u{a0}= 3", "no-break space"),
            ("", "required arguments were not provided"),
        ] {
            let refusal = parse_with(file, &[]).unwrap_err();
            assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{file}: {refusal}");
        }
    }
}
