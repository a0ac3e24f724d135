//! Refs. A document numbers its listed elements from 0; a session's numbers are unique across all documents.

/// The refs of one document, as runs of consecutive numbers.
#[derive(Default)]
pub(crate) struct Refs {
    runs: Vec<Run>,
}

struct Run {
    first_local: u64,
    first_ref: u64,
    len: u64,
}

impl Refs {
    /// Gives refs from `next` on to those of the document's `count` elements that have none.
    pub fn cover(&mut self, count: u64, next: &mut u64) {
        let first_local = self.runs.last().map_or(0, |run| run.first_local + run.len);
        if count > first_local {
            self.runs.push(Run { first_local, first_ref: *next, len: count - first_local });
            *next += count - first_local;
        }
    }

    pub fn ref_of(&self, local: u64) -> Option<u64> {
        let run = self.runs.get(self.runs.partition_point(|run| run.first_local + run.len <= local))?;
        Some(run.first_ref + local - run.first_local)
    }

    pub fn local_of(&self, number: u64) -> Option<u64> {
        let run = self.runs.get(self.runs.partition_point(|run| run.first_ref + run.len <= number))?;
        Some(run.first_local + number.checked_sub(run.first_ref)?)
    }
}

#[cfg(test)]
mod tests {
    use super::Refs;

    #[test]
    fn documents_that_grow_in_turn_keep_their_refs_and_share_none() {
        let (mut a, mut b, mut next) = (Refs::default(), Refs::default(), 1);
        a.cover(2, &mut next);
        b.cover(1, &mut next);
        a.cover(2, &mut next);
        a.cover(3, &mut next);
        assert_eq!([0, 1, 2, 3].map(|local| a.ref_of(local)), [Some(1), Some(2), Some(4), None]);
        assert_eq!([0, 1, 3, 4, 5].map(|number| a.local_of(number)), [None, Some(0), None, Some(2), None]);
        assert_eq!(b.local_of(3), Some(0));
    }
}
