//! MCAP files, the ROS messages in them, and Pippin's own recordings.

use std::io::Cursor;
use std::path::Path;

use image::ImageFormat;
use mcap::records::MessageHeader;
use mcap::{Compression, WriteOptions};

use super::settings::{colour, depth, plays};
use super::{file, wrapped};
use crate::camera::{DepthSensor, Intrinsics, Vec3};
use crate::record::Recording;
use crate::report::harvest::{Tally, page, sheet};
use crate::ros::{
    CameraInfo, CompressedImage, Header, Image, McapFile, Message, Record, TFMessage, Text,
};

fn record<M: Message>(topic: &str, message: M) -> Record {
    Record {
        topic: topic.into(),
        schema_name: M::NAME.into(),
        log_time_ns: 1,
        data: message.encode(),
    }
}

fn mcap(records: impl IntoIterator<Item = Record>, options: WriteOptions) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = options.create(&mut bytes).unwrap();
    for Record { topic, schema_name, log_time_ns: log_time, data } in records {
        let schema = writer.add_schema(&schema_name, "ros2msg", b"").unwrap();
        let channel_id = writer.add_channel(schema, &topic, "cdr", &Default::default()).unwrap();
        let header = MessageHeader { channel_id, sequence: 0, log_time, publish_time: log_time };
        writer.write_to_known_channel(&header, &data).unwrap();
    }
    writer.finish().unwrap();
    drop(writer);
    bytes.into_inner()
}

fn with_data(sound: &[Record], data: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let records = sound.iter().zip(data).map(|(record, data)| Record { data, ..record.clone() });
    mcap(records, WriteOptions::new().use_chunks(false))
}

fn fuzz_messages(sound: &[Record]) {
    let data: Vec<_> = sound.iter().map(|record| &record.data).collect();
    wrapped("a.mcap", &data, |data| with_data(sound, data), plays);
}

fn raw(header: Header, encoding: &str, pixel: &[u8]) -> Image<'static> {
    let (step, data) = (8 * pixel.len() as u32, pixel.repeat(48).into());
    Image { header, height: 6, width: 8, encoding: encoding.into(), is_bigendian: 0, step, data }
}

/// Two frames from a ROS driver, whose depth is not aligned. `depth` has a format and its bytes.
fn driver(depth: Option<(&str, Vec<u8>)>) -> Vec<Record> {
    let intrinsics = Intrinsics::centred(8, 6, 10.0);
    let sensor =
        DepthSensor { intrinsics, rotation: nalgebra::one(), translation_m: Vec3::x() * 0.015 };
    let mut records = vec![record("/tf_static", TFMessage::of(Header::new(1, "c"), "d", &sensor))];
    for stamp_ns in [1_000_000_000, 1_033_000_000] {
        let [c, d] = ["c", "d"].map(|frame| Header::new(stamp_ns, frame));
        records.push(record("/color/camera_info", CameraInfo::of(c.clone(), &intrinsics)));
        records.push(record("/depth/camera_info", CameraInfo::of(d.clone(), &intrinsics)));
        let packed =
            |header, format: &str, data| CompressedImage { header, format: format.into(), data };
        records.extend(match depth.clone() {
            None => [
                record("/color/image_raw", raw(c, "yuyv", &[81, 90])),
                record("/depth/image_raw", raw(d, "32FC1", &1.5_f32.to_le_bytes())),
            ],
            Some((format, data)) => [
                record("/color/image_raw/compressed", packed(c, "png", colour(ImageFormat::Png))),
                record("/depth/image_raw/compressedDepth", packed(d, format, data)),
            ],
        });
    }
    records
}

#[test]
fn mutated_ros_messages_are_read_or_refused() {
    // 45 zeros (nibbles d, 5), and three readings: +5, −1 and +1.
    let rvl = [0, 0, 0, 8, 6, 0xd53a_1120].map(u32::to_le_bytes).concat();
    let inverse =
        [&[0.0, 10_100.0, -1009.0].map(f32::to_le_bytes).concat()[..], &depth(ImageFormat::Png)]
            .concat();
    fuzz_messages(&driver(None));
    fuzz_messages(&driver(Some(("16UC1; compressedDepth rvl", rvl))));
    fuzz_messages(&driver(Some(("32FC1; compressedDepth png", inverse))));
}

#[test]
fn mutated_messages_of_the_realsense_sdk_are_read_or_refused() {
    let lens =
        "width=8;height=6;fx=10;fy=10;ppx=3.5;ppy=2.5;model=Brown Conrady;coeffs=0.1,0,0,0,0";
    let streams = [("0/Depth_0", "mono16", &[0, 4][..]), ("1/Color_0", "rgb8", &[200, 0, 0])];
    let records = streams.map(|(stream, encoding, pixel)| {
        let topic = |name| format!("/device_0/sensor_{stream}/{name}");
        let text = |name, data: &str| record(&topic(name), Text { data: data.into() });
        [
            text("camera_info", lens),
            text("tf/ref_0", "rotation=1,0,0,0,1,0,0,0,1;translation=0.015,0,0"),
            record(&topic("image/data"), raw(Header::new(1, stream), encoding, pixel)),
            text(
                "image/metadata",
                "timestamp=5.5;timestamp_domain=Hardware Clock;depth_units=0.001",
            ),
        ]
    });
    fuzz_messages(records.as_flattened());
}

#[test]
fn a_mutated_mcap_file_is_read_or_refused() {
    let compressions = [None, Some(Compression::Zstd), Some(Compression::Lz4)];
    let chunked =
        compressions.map(|kind| WriteOptions::new().compression(kind).calculate_chunk_crcs(false));
    for options in chunked.into_iter().chain([WriteOptions::new().use_chunks(false)]) {
        file("a.mcap", &mcap(driver(None), options), plays);
    }
}

/// The fixture's messages of JSON, and their texts.
fn own_recording() -> (Vec<Record>, Vec<String>) {
    let all = McapFile::open("tests/fixtures/recording-1.mcap".as_ref()).unwrap();
    let own = all.map(Result::unwrap).filter(|record| record.schema_name == Text::NAME);
    own.map(|record| (record.clone(), Text::decode(&record.data).unwrap().data)).unzip()
}

fn encode(text: impl AsRef<[u8]>) -> Vec<u8> {
    Text { data: String::from_utf8_lossy(text.as_ref()).into() }.encode()
}

fn reports(path: &Path) -> bool {
    let Ok(Some(recording)) = Recording::find(path) else { return false };
    let mut tally = Tally::default();
    tally.add(&recording);
    page(&tally).is_ok() && sheet(&tally).is_ok() && tally.damage.is_empty()
}

#[test]
fn a_mutated_recording_is_reported_on_or_refused() {
    let (sound, texts) = own_recording();
    wrapped("a.mcap", &texts, |texts| with_data(&sound, texts.iter().map(encode)), reports);
}

#[test]
fn a_recording_with_a_time_past_any_calendar_is_refused() {
    let ((sound, texts), folder) = (own_recording(), tempfile::tempdir().unwrap());
    let path = folder.path().join("a.mcap");
    for key in ["started_us", "at_ms"] {
        let late = format!("\"{key}\":{},\"was\":", u64::MAX);
        let texts = texts.iter().map(|text| encode(text.replace(&format!("\"{key}\":"), &late)));
        std::fs::write(&path, with_data(&sound, texts)).unwrap();
        assert!(!reports(&path), "{key}");
    }
}
