//! The output of the command that runs, and the stream that follows it.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    extract::{Path, State},
};
use drover_schemas::{shell::ExecLine, stream::Purpose};
use futures::{StreamExt, stream};
use http::HeaderMap;
use uuid::Uuid;

use crate::{Worker, http::Refusal};

/// The most output that goes into one line.
const PIECE: usize = 64 << 10;

#[derive(Default)]
pub struct Transcript {
    /// Nil between commands.
    pub request: Uuid,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Transcript {
    /// Adds a line of Drover's own.
    pub fn remark(&mut self, text: &str) {
        let gap = if self.stderr.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
        self.stderr.extend(format!("{gap}drover: {text}\n").bytes());
    }
}

/// The text of `output` from `sent` on. It stops before a character that may be unfinished, so that the pieces add up to
/// the text of the whole.
fn next_piece(output: &[u8], sent: &mut usize) -> Option<String> {
    let piece = &output[*sent..output.len().min(*sent + PIECE)];
    let unfinished = piece.utf8_chunks().last()?.invalid().len();
    let piece = &piece[..piece.len() - unfinished];
    *sent += piece.len();
    (!piece.is_empty()).then(|| String::from_utf8_lossy(piece).into_owned())
}

/// A ping when the command of `request` begins, and then its output until it ends. The last of that may be missing: the
/// command's reply has it all.
pub async fn follow(
    State(worker): State<Arc<Worker>>,
    Path(request): Path<Uuid>,
    headers: HeaderMap,
) -> Result<Body, Refusal> {
    let access = worker.access(&headers, Purpose::Exec)?;
    let lines = stream::unfold((access.transcript.subscribe(), None), move |(mut transcript, mut sent)| async move {
        loop {
            let line = {
                let all = transcript.borrow_and_update();
                match (&mut sent, all.request == request) {
                    (None, false) => None,
                    (None, true) => sent.replace((0, 0)).is_none().then_some(ExecLine::Ping),
                    (Some(_), false) => return None,
                    (Some((out, err)), true) => next_piece(&all.stderr, err)
                        .map(|data| ExecLine::Stderr { data })
                        .or_else(|| next_piece(&all.stdout, out).map(|data| ExecLine::Stdout { data })),
                }
            };
            match line {
                Some(line) => return Some((Ok::<_, Infallible>(line.to_line()), (transcript, sent))),
                None => transcript.changed().await.ok()?,
            }
        }
    });
    // Ends with the run even if nobody reads, so that it does not keep the run's folders.
    let gone = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move { access.gone().await }));
    Ok(Body::from_stream(lines.take_until(gone)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn pieces_add_up_to_the_text_of_the_whole_however_it_arrives(
            output in prop::collection::vec(prop::sample::select("a東😀".bytes().chain([0xff]).collect::<Vec<_>>()), 0..40),
            step in 1..5usize,
        ) {
            let (output, mut sent) = ([&output[..], "東😀.".as_bytes()].concat(), 0);
            let arrivals = (0..output.len()).step_by(step).chain([output.len()]);
            let pieces: String = arrivals.filter_map(|length| next_piece(&output[..length], &mut sent)).collect();
            prop_assert_eq!(pieces, String::from_utf8_lossy(&output));
        }
    }
}
