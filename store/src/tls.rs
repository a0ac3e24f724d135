//! The certificate files that flags name. Each is checked when it is read, so that a refusal names its flag.

use std::{fmt::Display, path::Path};

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::{StartError, options::read_text};

/// A client certificate and its key, as PEM.
pub(crate) struct Identity {
    pub certificates: String,
    pub key: String,
}

/// A flag, and the file that it names.
pub(crate) type Named<'a> = (&'static str, &'a Path);

/// The PEM text of one or more certificate authorities.
pub(crate) fn authorities(file: Named) -> Result<String, StartError> {
    let (text, certificates) = certificates(file)?;
    let mut roots = RootCertStore::empty();
    certificates.into_iter().try_for_each(|one| roots.add(one)).map_err(|error| refusal(file, error))?;
    Ok(text)
}

pub(crate) fn identity(certificate: Named, key: Named) -> Result<Identity, StartError> {
    let (certificates, chain) = certificates(certificate)?;
    let text = read(key)?;
    // The parser's own report may quote a line of the key.
    let parsed = PrivateKeyDer::from_pem_slice(text.as_bytes())
        .map_err(|_| refusal(key, "it holds no private key in PEM form, without a passphrase"))?;
    #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
    CertifiedKey::from_der(chain, parsed, &rustls::crypto::ring::default_provider())
        .map_err(|error| refusal(key, format!("it cannot be used with {}: {error}", certificate.0)))?;
    Ok(Identity { certificates, key: text })
}

/// Whether `error` is a failure of TLS itself, such as a certificate that is not trusted, and not of the network.
pub(crate) fn caused(error: &(dyn std::error::Error + 'static)) -> bool {
    // An I/O error's `source` passes over the error that it wraps.
    let inner = match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    error.is::<rustls::Error>() || inner.is_some_and(caused)
}

/// A server's refusal, with the flag to look at if its certificate has an unknown issuer.
pub(crate) fn with_advice(error: impl Display, flag: &str) -> String {
    // The three clients keep only the text of the TLS library's error.
    let text = error.to_string();
    match ["UnknownIssuer", "BadSignature"].iter().any(|sign| text.contains(sign)) {
        true => format!("{text}. Give {flag} the authority that signed the server's certificate"),
        false => text,
    }
}

pub(crate) fn read(file: Named) -> Result<String, StartError> {
    read_text(file.1).map_err(|error| refusal(file, error))
}

pub(crate) fn refusal((flag, path): Named, cause: impl Display) -> StartError {
    StartError::new(flag, format!("{}: {cause}", path.display()))
}

fn certificates(file: Named) -> Result<(String, Vec<CertificateDer<'static>>), StartError> {
    let text = read(file)?;
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok((text, certificates)),
        _ => Err(refusal(file, "it holds no certificate in PEM form")),
    }
}
