//! Makes `fsync` succeed at once in a jail.
//!
//! A session's folders never outlive their worker, and snapshots read them through the page cache. So waiting for the
//! disk, fifty times in each of Chrome's starts and again in each IndexedDB commit, makes nothing safer.

use std::ffi::{c_int, c_ulong};
use std::io;

/// The architecture as seccomp names it, and its numbers for `fsync` and `fdatasync`.
const CALLS: Option<(u32, [u32; 2])> = if cfg!(target_arch = "x86_64") {
    Some((0xc000_003e, [74, 75]))
} else if cfg!(target_arch = "aarch64") {
    Some((0xc000_00b7, [82, 83]))
} else {
    None
};

const PR_SET_SECCOMP: c_int = 22;
const SECCOMP_MODE_FILTER: c_ulong = 2;
const ALLOW: u32 = 0x7fff_0000;
const SUCCEED_UNDONE: u32 = 0x0005_0000;

/// `struct sock_filter`: the operation, how many to skip if true and if false, and the operand.
#[repr(C)]
struct Instruction(u16, u8, u8, u32);
const LOAD: u16 = 0x20;
const EQUALS: u16 = 0x15;
const RETURN: u16 = 0x06;

/// `struct sock_fprog`.
#[repr(C)]
struct Filter(u16, *const Instruction);

/// Holds for this process and all that it starts. Fails unless it can gain no privileges, as is so in a jail.
#[allow(unsafe_code)]
pub(super) fn install() -> io::Result<()> {
    unsafe extern "C" {
        fn prctl(option: c_int, ...) -> c_int;
    }
    let (architecture, [fsync, fdatasync]) = CALLS.ok_or(io::ErrorKind::Unsupported)?;
    let program = [
        Instruction(LOAD, 0, 0, 4),
        Instruction(EQUALS, 0, 3, architecture),
        Instruction(LOAD, 0, 0, 0),
        Instruction(EQUALS, 2, 0, fsync),
        Instruction(EQUALS, 1, 0, fdatasync),
        Instruction(RETURN, 0, 0, ALLOW),
        Instruction(RETURN, 0, 0, SUCCEED_UNDONE),
    ];
    let filter = Filter(program.len() as u16, program.as_ptr());
    // SAFETY: the kernel copies the filter and its program, which have its layout and live until it returns.
    match unsafe { prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &raw const filter) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
