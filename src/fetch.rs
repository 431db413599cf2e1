//! Brings pixels into the processor's cache before they are worked on.
//!
//! A fresh frame is not there. Work that meets its rows one by one waits for each in turn, where a
//! loop that does nothing but touch them has many on their way at once.

use std::hint::black_box;

use bytemuck::Pod;

const CACHE_LINE_BYTES: usize = 64;

pub fn rows<'a, T: Pod>(rows: impl IntoIterator<Item = &'a [T]>) {
    let mut touched = 0;
    for bytes in rows.into_iter().map(bytemuck::cast_slice::<T, u8>) {
        let (lines, rest) = bytes.as_chunks::<CACHE_LINE_BYTES>();
        touched = lines.iter().fold(touched, |touched, line| touched | line[0]);
        touched |= rest.first().unwrap_or(&0) | bytes.last().unwrap_or(&0);
    }
    black_box(touched);
}
