//! What a fleet keeps in its store: keys, damage, garbage and limits.

mod damage;
mod garbage;
mod keys;
mod limits;
mod rig;
mod store;
