//! The descriptors that a jail's first process hands to the worker.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::UnixStream;

const COUNT: usize = 6;

pub(super) struct Handover {
    /// Listens on the jail's loopback.
    pub listener: OwnedFd,
    pub commands: OwnedFd,
    pub messages: OwnedFd,
    /// The jail's `/proc`, which lists exactly its processes.
    pub proc: OwnedFd,
    /// The jail's `/tmp` and `/dev/shm`, whose files are memory.
    pub in_memory: [OwnedFd; 2],
}

impl Handover {
    pub fn send(self, socket: impl AsFd) -> io::Result<()> {
        let Self { listener, commands, messages, proc, in_memory: [tmp, shm] } = &self;
        let fds = [listener, commands, messages, proc, tmp, shm].map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(COUNT))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub async fn receive(socket: UnixStream) -> io::Result<Self> {
        let fds = socket.async_io(Interest::READABLE, || receive_fds(&socket)).await?;
        let [listener, commands, messages, proc, tmp, shm] = <[OwnedFd; COUNT]>::try_from(fds)
            .map_err(|_| io::Error::other("its descriptors did not arrive, as happens at the limit on open files"))?;
        Ok(Self { listener, commands, messages, proc, in_memory: [tmp, shm] })
    }
}

fn receive_fds(socket: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(COUNT))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received =
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => Ok(fds.collect()),
        _ if received.bytes == 0 => Err(io::Error::other("it ended early")),
        _ => Ok(Vec::new()),
    }
}
