//! A private certificate authority, and TLS in front of a server that has none.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use drover_testkit::Port;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tempfile::TempDir;
use tokio::{net::TcpStream, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

/// A folder with `ca.pem`, and with `NAME.pem` and `NAME.key` for `server` (at 127.0.0.1) and `client`.
pub struct Authority {
    pub dir: TempDir,
}

pub struct Front {
    pub url: String,
    _serving: AbortOnDropHandle<()>,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let authority = Self { dir: tempfile::tempdir().unwrap() };
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        authority.write("ca.pem", &issuer.pem());
        for (name, host) in [("server", "127.0.0.1"), ("client", "drover")] {
            let key = KeyPair::generate().unwrap();
            let certificate = CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
            authority.write(&format!("{name}.pem"), &certificate.pem());
            authority.write(&format!("{name}.key"), &key.serialize_pem());
        }
        authority
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        std::fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Takes HTTPS, and passes its bytes on to `plain`.
    pub async fn front(&self, plain: SocketAddr) -> Front {
        #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let certificate = CertificateDer::from_pem_file(self.path("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.path("server.key")).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let port = Port::reserve();
        let listener = port.listen().await;
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let accepting = acceptor.accept(socket);
                connections.spawn(async move {
                    tokio::io::copy_bidirectional(&mut accepting.await?, &mut TcpStream::connect(plain).await?).await
                });
            }
        });
        Front { url: format!("https://{}", port.address()), _serving: AbortOnDropHandle::new(serving) }
    }
}
