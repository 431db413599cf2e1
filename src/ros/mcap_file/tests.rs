use std::fs;

use mcap::{Compression, WriteOptions, Writer};

use super::*;

const COMPRESSIONS: [Option<Compression>; 3] =
    [None, Some(Compression::Zstd), Some(Compression::Lz4)];

/// Every other one ends in zeros, as a torn one would.
fn payload(index: usize) -> Vec<u8> {
    [vec![index as u8 + 1; 20], vec![0; index % 2 * 6]].concat()
}

fn writer(
    path: &Path,
    options: WriteOptions,
) -> (Writer<File>, impl Fn(&mut Writer<File>, Vec<u8>)) {
    let mut writer = options.library("ours").create(File::create(path).unwrap()).unwrap();
    let schema = writer.add_schema("kind", "ros2msg", b"uint8 x").unwrap();
    let channel_id = writer.add_channel(schema, "/topic", "cdr", &Default::default()).unwrap();
    let header = records::MessageHeader { channel_id, sequence: 0, log_time: 7, publish_time: 7 };
    (writer, move |writer: &mut Writer<File>, data: Vec<u8>| {
        writer.write_to_known_channel(&header, &data).unwrap()
    })
}

/// Six messages, in twos, and the file's length after each two.
fn recording(path: &Path, options: WriteOptions) -> (Vec<u8>, Vec<usize>) {
    let (mut writer, write) = writer(path, options);
    let flushed = [0, 2, 4].map(|first| {
        (first..first + 2).for_each(|index| write(&mut writer, payload(index)));
        writer.flush().unwrap();
        fs::metadata(path).unwrap().len() as usize
    });
    writer.finish().unwrap();
    (fs::read(path).unwrap(), flushed.into())
}

fn cut_short(file: &File, length: usize, zeros: usize) {
    file.set_len(length as u64).unwrap();
    file.set_len((length + zeros) as u64).unwrap();
}

#[test]
fn a_file_cut_or_zeroed_from_any_byte_gives_the_whole_messages_before_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for compression in COMPRESSIONS {
        let (bytes, flushed) = recording(file.path(), WriteOptions::new().compression(compression));
        for (cut, zeros) in (0..=bytes.len()).rev().flat_map(|cut| [(cut, 0), (cut, 4096)]) {
            cut_short(file.as_file(), cut, zeros);
            let mcap = McapFile::open(file.path()).unwrap();
            assert_eq!(mcap.is_cut(), cut < bytes.len());
            let read: Vec<_> = mcap.map(|record| record.unwrap().data).collect();
            let due = 2 * flushed.iter().filter(|&&length| length <= cut).count();
            assert!(read.len() >= due, "{compression:?} at {cut}");
            assert_eq!(read, (0..read.len()).map(payload).collect::<Vec<_>>());
        }
    }
}

#[test]
fn without_chunks_zeros_never_pass_for_the_end_of_a_message() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (bytes, flushed) = recording(file.path(), WriteOptions::new().use_chunks(false));
    for cut in (0..bytes.len()).rev() {
        cut_short(file.as_file(), cut, 4096);
        let read: Vec<_> = McapFile::open(file.path()).unwrap().map(|r| r.unwrap().data).collect();
        assert!(read.len() >= 2 * flushed.iter().filter(|&&length| length < cut).count());
        assert_eq!(read, (0..read.len()).map(payload).collect::<Vec<_>>());
    }
}

#[test]
fn a_chunk_that_was_never_closed_gives_what_reached_the_disk() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for compression in COMPRESSIONS {
        let options = WriteOptions::new().compression(compression).compression_threads(0);
        let (mut writer, write) = writer(file.path(), options.chunk_size(None));
        (0..10).for_each(|index| write(&mut writer, vec![index + 1; 100_000]));
        let mcap = McapFile::open(file.path()).unwrap();
        assert!(mcap.is_cut() && mcap.library() == "ours");
        let read: Vec<_> = mcap.map(|record| record.unwrap().data).collect();
        // The compressor still holds the last few.
        assert!(read.len() >= 5, "{compression:?}: {}", read.len());
        assert!(read.iter().zip(1..).all(|(data, level)| *data == [level; 100_000]));
    }
}

#[test]
fn a_string_that_claims_gigabytes_is_refused_before_any_is_reserved() {
    let (none, huge) = (&[0; 4][..], &[0xFF; 4][..]);
    for (opcode, body) in [
        (op::HEADER, [none, huge].concat()),
        (op::SCHEMA, [&[1, 0], huge].concat()),
        (op::CHANNEL, [none, none, none, &[8, 0, 0, 0], none, huge].concat()),
        (op::CHUNK, [&[0; 28], huge].concat()),
    ] {
        let refusal = parse(opcode, &body).unwrap_err().to_string();
        assert_eq!(refusal, "a string is longer than its record");
    }
}

#[test]
fn damage_in_the_middle_is_an_error_after_the_messages_before_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (bytes, flushed) = recording(file.path(), WriteOptions::new().compression(None));
    let in_message = bytes.windows(20).position(|run| run == payload(2)).unwrap();
    for damaged in [in_message, flushed[0] + 7] {
        let mut bytes = bytes.clone();
        bytes[damaged] ^= 0x10;
        fs::write(&file, bytes).unwrap();
        let read: Vec<_> = McapFile::open(file.path()).unwrap().map(|r| r.is_ok()).collect();
        assert_eq!(read, [true, true, false]);
    }
}

#[test]
fn what_one_reader_has_unpacked_another_takes_from_their_shelf_and_not_from_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for compression in COMPRESSIONS {
        let shelf = Shelf::default();
        let (mut bytes, flushed) =
            recording(file.path(), WriteOptions::new().compression(compression));
        let read = || {
            let mcap = McapFile::open(file.path()).unwrap().sharing(&shelf);
            mcap.map(|record| Some(record.ok()?.data)).collect::<Option<Vec<_>>>()
        };
        let due = Some((0..6).map(payload).collect());
        assert_eq!(read(), due);
        bytes[flushed[0] + HEAD_BYTES + 24] ^= 1; // the second chunk's CRC
        fs::write(&file, bytes).unwrap();
        assert_eq!([read(), read()], [due, None]);
    }
}
