//! The jail's first process: `drover jail-init PROCESSES PROGRAM [ARG]…`, with a socket to the worker as its stdin.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use command_fds::{CommandFdExt, FdMapping};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Resource, Rlimit, Signal};

use super::handover::Handover;
use super::shell;

/// The first argument that makes the binary call [`init`].
pub const INIT_COMMAND: &str = "jail-init";

/// In the program's arguments, this stands for the address of the egress listener.
pub(super) const PROXY_ADDRESS: &str = "{egress}";

/// Hands the jail's descriptors to the worker and becomes the jailed program. Call it before anything else in `main`.
pub fn init() -> ! {
    let Err(error) = become_program();
    eprintln!("{INIT_COMMAND}: {error}");
    std::process::exit(127)
}

fn become_program() -> io::Result<Infallible> {
    // Whatever descriptors the worker inherited from its own parent are closed on exec.
    // SAFETY: nothing has run yet that could own a descriptor.
    #[allow(unsafe_code)]
    unsafe { command_fds::inherited::init_inherited_fds() }?;
    // If the worker died before this line, the handover fails.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;

    let mut args = std::env::args_os().skip(2);
    let (Some(processes), Some(program)) = (args.next(), args.next()) else {
        return Err(io::Error::other("only a worker runs this command"));
    };
    restrain(processes.to_str().and_then(|number| number.parse().ok()))?;

    // It only saves time, so Chrome runs without it too.
    if rustix::thread::no_new_privs()? {
        let _ = super::no_sync::install();
    }

    let is_shell = program == shell::RUNNER;
    let (listener, address) = listen(if is_shell { shell::PROXY_PORT } else { 0 })?;
    let (commands_in, commands) = io::pipe()?;
    let (messages, messages_out) = io::pipe()?;
    let open = |folder| File::open(folder).map(OwnedFd::from);
    let handover = Handover {
        listener,
        commands: commands.into(),
        messages: messages.into(),
        proc: open("/proc")?,
        in_memory: [open("/tmp")?, open("/dev/shm")?],
    };
    handover.send(io::stdin())?;
    if is_shell {
        return shell::run(commands_in.into(), messages_out.into());
    }

    let with_address = |arg: OsString| match arg.to_str() {
        Some(text) => text.replace(PROXY_ADDRESS, &address.to_string()).into(),
        None => arg,
    };
    let pipes = vec![
        FdMapping { parent_fd: commands_in.into(), child_fd: 3 },
        FdMapping { parent_fd: messages_out.into(), child_fd: 4 },
    ];
    let mut command = Command::new(&program);
    command.args(args.map(with_address)).stdin(Stdio::null()).stdout(Stdio::null());
    let error = command.fd_mappings(pipes).map_err(io::Error::other)?.exec();
    Err(io::Error::other(format!("cannot run {}: {error}", program.display())))
}

/// The kernel's own guards, for what grows faster than the watchdog looks.
fn restrain(tasks: Option<u64>) -> io::Result<()> {
    let lower = |resource, most: u64| {
        let most = Some(most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(most)));
        rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    lower(Resource::Core, 0)?;
    if let Some(tasks) = tasks {
        lower(Resource::Nproc, tasks)?;
    }
    // When the machine runs out of memory, a session goes before its worker. Refused only if the score is higher already.
    let _ = std::fs::write("/proc/self/oom_score_adj", "200");
    Ok(())
}

fn listen(port: u16) -> io::Result<(OwnedFd, SocketAddr)> {
    let socket = rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    rustix::net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    rustix::net::listen(&socket, 1024)?;
    let address = rustix::net::getsockname(&socket)?.try_into()?;
    Ok((socket, address))
}
