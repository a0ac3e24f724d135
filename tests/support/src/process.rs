//! A real process that a test can kill, suspend and start again, and whose output it can read.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::watch;

use crate::{PATIENCE, eventually, procfs, within};

/// The `drover` binary of this build.
pub fn drover_binary() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_drover").expect("`cargo test` sets CARGO_BIN_EXE_drover").into()
}

/// What to run.
#[derive(Clone)]
pub struct Program {
    name: String,
    words: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: Option<PathBuf>,
    ready: Option<&'static str>,
}

#[derive(Default)]
struct Output {
    stdout: Vec<String>,
    /// Both streams, over all runs.
    all: Vec<String>,
    open_streams: usize,
}

/// Dropping it kills the process and waits for its descendants to go. If the test is failing, it prints the log.
pub struct Process {
    program: Program,
    child: Mutex<Option<Child>>,
    output: Arc<watch::Sender<Output>>,
}

impl Program {
    /// `name` labels its log.
    pub fn new(name: &str, path: impl AsRef<OsStr>) -> Self {
        Self { name: name.into(), words: vec![path.as_ref().into()], env: Vec::new(), dir: None, ready: None }
    }

    pub fn drover(args: &[&str]) -> Self {
        Self::new("drover", drover_binary()).args(args)
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn dir(self, dir: &Path) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Starting waits for a line that holds `text`.
    pub fn ready_on(self, text: &'static str) -> Self {
        Self { ready: Some(text), ..self }
    }

    pub async fn start(self) -> Process {
        let process = Process { program: self, child: Mutex::default(), output: Arc::default() };
        process.start().await;
        process
    }

    /// Runs it to its end.
    pub async fn finish(self) -> (ExitStatus, Process) {
        let process = self.start().await;
        (process.exited().await, process)
    }

    fn command(&self) -> Command {
        // setpriv has the kernel kill it even when the test itself is killed.
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "--"]).args(&self.words);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if (text.starts_with("DROVER_") && text != "DROVER_LOG" && text != "DROVER_CHROME")
                || text.starts_with("AWS_")
            {
                command.env_remove(name);
            }
        }
        command.env("PATH", format!("{}:/usr/local/sbin:/usr/sbin", std::env::var("PATH").unwrap_or_default()));
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }
}

impl Process {
    /// Starts it again, with the same flags and ports, and waits until it is ready.
    pub async fn start(&self) {
        assert!(!self.is_running(), "{} is still running", self.name());
        let mut child = spawn_from_a_lasting_thread(self.program.command());
        let mut seen = 0;
        self.output.send_modify(|output| {
            seen = output.all.len();
            output.open_streams += 2;
        });
        self.collect(child.stdout.take().expect("piped"), true);
        self.collect(child.stderr.take().expect("piped"), false);
        *self.child.lock() = Some(child);
        if let Some(ready) = self.program.ready {
            self.wait_for_line(seen, ready).await;
        }
    }

    pub fn name(&self) -> &str {
        &self.program.name
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().as_ref().expect("it was started").id()
    }

    pub fn is_running(&self) -> bool {
        self.child.lock().as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// Does nothing to a process that has ended.
    pub fn signal(&self, signal: Signal) {
        if self.is_running() {
            procfs::signal(self.pid(), signal);
        }
    }

    /// `kill -9`, and waits until it is gone.
    pub async fn kill(&self) {
        self.signal(Signal::KILL);
        self.exited().await;
    }

    /// SIGTERM, and waits for its end.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exited().await
    }

    /// SIGSTOP, and waits until it has stopped.
    pub async fn suspend(&self) {
        self.signal(Signal::STOP);
        eventually("a process to stop", || async {
            (!self.is_running() || procfs::is_stopped(self.pid())).then_some(())
        })
        .await;
    }

    /// SIGCONT.
    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// `kill -9`, then [`Process::start`].
    pub async fn restart(&self) {
        self.kill().await;
        self.start().await;
    }

    /// Waits for its end, and for the end of its output.
    pub async fn exited(&self) -> ExitStatus {
        let mut output = self.output.subscribe();
        let what = format!("{} to end", self.name());
        let _ = within(&what, output.wait_for(|output| output.open_streams == 0)).await;
        eventually(&what, || async { self.child.lock().as_mut()?.try_wait().expect("our own child") }).await
    }

    /// Its stdout and stderr, over all runs.
    pub fn logs(&self) -> String {
        self.output.borrow().all.join("\n")
    }

    pub fn stdout(&self) -> Vec<String> {
        self.output.borrow().stdout.clone()
    }

    /// The first line, past or future, that holds `text`.
    pub async fn wait_for_log(&self, text: &str) -> String {
        self.wait_for_line(0, text).await
    }

    async fn wait_for_line(&self, mut from: usize, text: &str) -> String {
        let (mut output, mut found) = (self.output.subscribe(), None);
        let settled = output.wait_for(|output| {
            found = output.all[from..].iter().find(|line| line.contains(text)).cloned();
            from = output.all.len();
            found.is_some() || output.open_streams == 0
        });
        let _ = within(&format!("{} to say `{text}`", self.name()), settled).await;
        found.unwrap_or_else(|| panic!("{} ended without saying `{text}`", self.name()))
    }

    fn collect(&self, stream: impl Read + Send + 'static, is_stdout: bool) {
        let output = self.output.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line).into_owned();
                output.send_modify(|output| {
                    output.stdout.extend(is_stdout.then(|| line.clone()));
                    output.all.push(line);
                });
            }
            output.send_modify(|output| output.open_streams -= 1);
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            // They die with it, but not at once, and their folder is removed next.
            let descendants = procfs::descendants(self.pid());
            if let Some(child) = self.child.get_mut() {
                let _ = child.kill();
                let _ = child.wait();
            }
            let deadline = Instant::now() + PATIENCE / 10;
            while descendants.iter().any(|pid| procfs::is_alive(*pid)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        if std::thread::panicking() {
            let lines = &self.output.borrow().all;
            eprintln!("---- {} ----\n{}", self.name(), lines[lines.len().saturating_sub(100)..].join("\n"));
        }
    }
}

/// The death signal comes when the spawning thread ends, so that must be no test's or runtime's thread.
fn spawn_from_a_lasting_thread(command: Command) -> Child {
    type Order = (Command, mpsc::SyncSender<std::io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::SyncSender<Order>> = LazyLock::new(|| {
        let (orders, queue) = mpsc::sync_channel::<Order>(0);
        std::thread::spawn(move || {
            for (mut command, reply) in queue {
                let _ = reply.send(command.spawn());
            }
        });
        orders
    });
    let (reply, child) = mpsc::sync_channel(1);
    SPAWNER.send((command, reply)).expect("the spawner lives");
    child.recv().expect("the spawner answers").expect("setpriv, of util-linux, is installed")
}
