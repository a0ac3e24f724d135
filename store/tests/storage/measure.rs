//! Prints what snapshots cost on the directory back end. See `docs/snapshot-format.md` for the command.

use std::time::{Duration, Instant};

use crate::{
    backends::directory_blobs,
    session::{OWNER, Session, noise, objects, parts, snapshots},
};

const ROUNDS: usize = 101;

fn megabytes(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (work.await, start.elapsed())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, not a test"]
async fn measure_commits() {
    let (mut sessions, at_start) = (Vec::new(), megabytes("VmRSS:"));
    let block = noise(0, 1 << 20);
    for (name, files, size) in [("10 MB", 10, 1 << 20), ("1 GB", 1024, 1 << 20), ("50,000 files", 50_000, 200)] {
        let (blobs, folder) = directory_blobs().await;
        let mut session = Session::new(snapshots(&blobs)).await;
        let mut content = block[..size].to_vec();
        for file in 0..files {
            // No two chunks are alike.
            content.chunks_mut(16 << 10).for_each(|piece| piece[..8].copy_from_slice(&u64::to_le_bytes(file)));
            session.write(format!("{}/{file}", file / 100), &content);
        }
        let (_, frozen) = timed(async { session.snapshot.stage().await.unwrap() }).await;
        let (head, upload) = timed(async {
            session.head = session.snapshot.prepare(None, b"about", false).await.unwrap();
            session.head.clone()
        })
        .await;
        let store = session.store.clone();
        drop(session);
        let (session, restore) = timed(Session::restore(store, OWNER, 2, &head)).await;
        let (count, peak) = (objects(&blobs).await.len(), megabytes("VmHWM:") - at_start);
        println!("{name}: stage {frozen:.1?}, upload {upload:.1?}, restore {restore:.1?}, {count} objects, +{peak} MB");
        sessions.push((name, session.unwrap(), folder, [const { Vec::new() }; 3]));
    }

    // Interleaved, so that the machine's load weighs on all alike.
    for round in 0..ROUNDS {
        for (_, session, _, [idle, cookie, file]) in &mut sessions {
            session.write("0/note", format!("round {round}"));
            file.push(timed(session.commit()).await.1);
            idle.push(timed(async { session.snapshot.files_changed() }).await.1);
            let state = parts(&[("cookies", format!("round {round}").as_bytes())]);
            cookie.push(timed(session.commit_with(Some(state), false)).await.1);
        }
    }
    for (name, _, _, times) in sessions {
        let [idle, cookie, file] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        println!("{name}: medians: nothing changed {idle:.1?}, a cookie {cookie:.1?}, a small file {file:.1?}");
    }
}
