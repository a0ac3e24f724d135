//! Drover's dispatcher: the doors, placement and the background duties.
