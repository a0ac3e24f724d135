//! How Drover and NATS prove themselves to each other.

use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::{Options, StartError, tls};

pub(super) fn servers(options: &Options) -> Result<Vec<ServerAddr>, StartError> {
    let parsed = options.nats.expose().split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
    // The parser's own report may quote the URL.
    parsed.map_err(|_| {
        let form = "give nats://[TOKEN@ or USER:PASSWORD@]HOST:PORT or tls://…, with the password percent-encoded";
        StartError::new("--nats", form)
    })
}

pub(super) fn connect_options(options: &Options, servers: &[ServerAddr]) -> Result<ConnectOptions, StartError> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut connect = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
        Some((user, Some(password))) => ConnectOptions::with_user_and_password(decoded(user), decoded(password)),
        Some((token, None)) => ConnectOptions::with_token(decoded(token)),
        None => ConnectOptions::new(),
    };
    if let Some(path) = &options.nats_creds {
        let file = ("--nats-creds", path.as_path());
        connect = connect.credentials(&tls::read(file)?).map_err(|error| tls::refusal(file, error))?;
    }
    if let Some(path) = &options.nats_nkey {
        let file = ("--nats-nkey", path.as_path());
        let text = tls::read(file)?;
        let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
        connect = connect.nkey(seed.ok_or_else(|| tls::refusal(file, "it holds no user's seed (SU…)"))?.into());
    }
    // The client reads these files again for each connection, so renewed ones need no restart.
    if let Some(path) = &options.nats_ca {
        tls::authorities(("--nats-ca", path))?;
        connect = connect.add_root_certificates(path.clone()).require_tls(true);
    }
    if let (Some(certificate), Some(key)) = (&options.nats_cert, &options.nats_key) {
        tls::identity(("--nats-cert", certificate), ("--nats-key", key))?;
        connect = connect.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
    }
    Ok(connect)
}

pub(super) fn refusal(error: ConnectError) -> StartError {
    let cause = match error.kind() {
        ConnectErrorKind::AuthorizationViolation => {
            "authorization failed: check the login in the URL, --nats-creds or --nats-nkey".into()
        }
        _ => tls::with_advice(error, "--nats-ca"),
    };
    StartError::new("--nats", cause)
}
