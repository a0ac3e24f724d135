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

/// What the name of each flag's environment variable starts with.
pub const PREFIX: &str = "DROVER_";

pub fn parse(command: Command, mut argv: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let command = extend(command);
    // A first pass finds the file. It requires nothing, since the file may give what is required.
    let lenient = command.clone().mut_subcommands(|sub| sub.mut_args(|arg| arg.required(false)));
    let first = lenient.try_get_matches_from(&argv);
    let Some((name, given, path)) = first.as_ref().ok().and_then(|matches| {
        let (name, given) = matches.subcommand()?;
        Some((name, given, given.get_one::<PathBuf>(CONFIG)?))
    }) else {
        return command.try_get_matches_from(argv);
    };

    let in_file = |cause: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{}: {cause}\n", path.display()));
    let flags =
        read(path).and_then(|file| flags_from(&file, &command, name, given)).map_err(|cause| in_file(&cause))?;
    let end = argv.iter().position(|word| word == "--").unwrap_or(argv.len());
    argv.splice(end..end, flags);
    command.try_get_matches_from(argv).map_err(|error| match error.kind() {
        ErrorKind::MissingRequiredArgument => error,
        // The first pass accepted everything else, so the file is at fault.
        _ => {
            let message = error.to_string();
            in_file(message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
        }
    })
}

/// Gives each subcommand `--config`, and each flag its environment variable.
pub fn extend(command: Command) -> Command {
    let config = Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .help_heading(None)
        .help("A TOML file of flags, such as capacity = 8");
    command.mut_subcommands(|sub| sub.arg(&config).mut_args(|arg| with_variable(with_negation(arg))))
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
        format!("line {}: {}", before.split('\n').count(), error.message())
    })
}

/// The file's settings for the subcommand `name` that nothing stronger has `given`, as command-line words.
/// A key that only another subcommand takes is passed over, so that one file can serve every role.
fn flags_from(file: &Table, command: &Command, name: &str, given: &ArgMatches) -> Result<Vec<OsString>, String> {
    let settable = || {
        let all = command.get_subcommands().flat_map(|sub| sub.get_arguments().map(move |arg| (sub.get_name(), arg)));
        all.filter_map(|(sub, arg)| Some((sub, arg.get_long().filter(|flag| *flag != CONFIG)?, arg)))
    };
    let mut words = Vec::new();
    for (key, value) in file {
        let flag = key.replace('_', "-");
        if !settable().any(|(_, known, _)| known == flag) {
            return Err(decode::unknown("key", key, settable().map(|(_, known, _)| known)));
        }
        let values =
            texts(value).ok_or_else(|| format!("`{key}` takes text, a number, true, false or a list of those"))?;
        let Some((_, _, arg)) = settable().find(|(sub, known, _)| *sub == name && *known == flag) else { continue };
        if matches!(
            given.value_source(arg.get_id().as_str()),
            Some(ValueSource::CommandLine | ValueSource::EnvVariable)
        ) {
            continue;
        }
        let values = if matches!(arg.get_action(), ArgAction::Append) { values } else { vec![values.join(",")] };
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
            ("", "required arguments were not provided"),
        ] {
            let refusal = parse_with(file, &[]).unwrap_err();
            assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{file}: {refusal}");
        }
    }
}
