//! Writes one file of a recording.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use mcap::records::MessageHeader;
use mcap::{Compression, WriteOptions, Writer};
use serde::Serialize;

use super::format::{Geometry, Heading, Shot, topic};
use super::sync::Syncer;
use crate::camera::{Depth, Frame, Timing};
use crate::ros::{CameraInfo, Header, Image, Message, TFMessage, Text};
use crate::tap::{Event, FrameLine, Given, Note, Processed};

const COLOUR_FRAME: &str = "camera_color_optical_frame";
const DEPTH_FRAME: &str = "camera_depth_optical_frame";
/// Ticks and the controller's messages reach the file at least this often.
const FLUSH: Duration = Duration::from_millis(250);
/// Zstandard's. At this level colour shrinks by a fifth, and takes longer than the networks do.
const LEVEL: i32 = 1;
/// This one passes over colour at almost no cost, and still packs depth.
const LIVE_LEVEL: i32 = -7;
/// The index of the chunks waits in memory until the file is closed.
const MAX_CHUNKS: u64 = 20_000;
const INDEX_BYTES_A_CHUNK: u64 = 200;
/// What rosbag2 needs to play a transform for subscribers that come late.
const LATCHED: &str = "- history: 1\n  depth: 1\n  reliability: 1\n  durability: 1\n  \
    deadline: {sec: 0, nsec: 0}\n  lifespan: {sec: 0, nsec: 0}\n  liveliness: 1\n  \
    liveliness_lease_duration: {sec: 0, nsec: 0}\n  avoid_ros_namespace_conventions: false";

pub struct RecordingFile {
    writer: Writer<BufWriter<File>>,
    file: Arc<File>,
    /// The last message, whose memory serves for the next.
    encoded: Vec<u8>,
    channels: HashMap<&'static str, u16>,
    started_ns: u64,
    /// It always rises, so that tools which sort by it keep the order of the file.
    log_time_ns: u64,
    /// The frame that can follow without the harvest's memory.
    next_frame: Option<u64>,
    chunks: u64,
    flushed: Instant,
    /// Absent if a power cut need not be feared.
    syncer: Option<Syncer>,
}

impl RecordingFile {
    pub fn new(file: File, heading: &Heading, at_ms: u64, live: bool) -> Result<Self> {
        let (file, level) = (Arc::new(file), if live { LIVE_LEVEL } else { LEVEL });
        // Without seeking, a chunk is written whole, after its length.
        let options = WriteOptions::new()
            .profile("ros2")
            .library(format!("pippin {}", heading.run.pippin))
            .compression(Some(Compression::Zstd))
            .compression_level(level.cast_unsigned()) // `mcap` casts it back
            .compression_threads(0)
            .chunk_size(None)
            .disable_seeking(true);
        let started_ns = 1000 * heading.run.started_us;
        let mut new = Self {
            writer: options.create(BufWriter::new(file.try_clone()?))?,
            syncer: live.then(|| Syncer::new(file.clone())),
            file,
            encoded: Vec::new(),
            channels: HashMap::new(),
            started_ns,
            log_time_ns: 0,
            next_frame: None,
            chunks: 0,
            flushed: Instant::now(),
        };
        new.advance(at_ms);
        new.json(topic::RUN, heading)?;
        new.flush()?;
        Ok(new)
    }

    /// Whether it would still be within `limit` if it were closed after `more` bytes.
    pub fn has_room(&self, more: u64, limit: u64) -> Result<bool> {
        let closed = self.file.metadata()?.len() + self.chunks * INDEX_BYTES_A_CHUNK + more;
        Ok(closed <= limit && self.chunks < MAX_CHUNKS)
    }

    /// How far into the run it has come.
    pub fn at_ms(&self) -> u64 {
        (self.log_time_ns - self.started_ns) / 1_000_000
    }

    pub fn note(&mut self, note: &Note) -> Result<()> {
        self.advance(note.at_ms);
        self.json(topic::EVENTS, note)?;
        if let Event::Gap { .. } = note.event {
            self.next_frame = None;
        }
        let more_follows = matches!(note.event, Event::Heard { .. } | Event::Said { .. });
        if more_follows && self.flushed.elapsed() < FLUSH { Ok(()) } else { self.flush() }
    }

    pub fn frame(&mut self, processed: &Processed, with_pictures: bool) -> Result<()> {
        let (Processed { index, frame, .. }, Given { before, look }) =
            (processed, processed.given());
        // Stills have no time of their own, and other tools tell frames apart by theirs.
        let stamp_ms = if frame.timing == Timing::Still { 1000 * index } else { look.view.at_ms };
        self.advance(stamp_ms);
        if self.next_frame.replace(index + 1) != Some(*index) {
            self.json(topic::MEMORY, before)?;
        }
        if with_pictures {
            self.pictures(frame, self.started_ns + 1_000_000 * stamp_ms)?;
        }
        let geometry =
            frame.depth.as_ref().map(|&Depth { metres_per_unit, intrinsics, sensor, .. }| {
                Geometry { metres_per_unit, intrinsics, sensor }
            });
        self.json(topic::SHOTS, &Shot { timing: frame.timing, geometry, look: look.clone() })?;
        self.json(topic::DECISIONS, &FrameLine::from(processed))?;
        if !with_pictures && self.flushed.elapsed() < FLUSH { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.finish()?;
        Ok(self.syncer.map_or(Ok(()), Syncer::finish)?)
    }

    fn pictures(&mut self, Frame { colour, depth, .. }: &Frame, stamp_ns: u64) -> Result<()> {
        let in_colour = || Header::new(stamp_ns, COLOUR_FRAME);
        self.write(topic::COLOUR, &Image::of_colour(in_colour(), colour))?;
        let Some(depth) = depth else { return Ok(()) };
        self.write(topic::COLOUR_INFO, &CameraInfo::of(in_colour(), &depth.intrinsics))?;
        let ([picture, info], header, intrinsics) = match &depth.sensor {
            None => (topic::ALIGNED, in_colour(), &depth.intrinsics),
            Some(sensor) => {
                (topic::UNALIGNED, Header::new(stamp_ns, DEPTH_FRAME), &sensor.intrinsics)
            }
        };
        self.write(picture, &Image::of_depth(header.clone(), &depth.image, depth.metres_per_unit))?;
        self.write(info, &CameraInfo::of(header, intrinsics))?;
        match depth.sensor.filter(|_| !self.channels.contains_key(topic::EXTRINSICS)) {
            Some(sensor) => {
                self.write(topic::EXTRINSICS, &TFMessage::of(in_colour(), DEPTH_FRAME, &sensor))
            }
            None => Ok(()),
        }
    }

    fn advance(&mut self, at_ms: u64) {
        self.log_time_ns = self.log_time_ns.max(self.started_ns + 1_000_000 * at_ms);
    }

    fn json(&mut self, topic: &'static str, value: &impl Serialize) -> Result<()> {
        self.write(topic, &Text { data: serde_json::to_string(value)? })
    }

    fn write<M: Message>(&mut self, topic: &'static str, message: &M) -> Result<()> {
        let channel_id = match self.channels.entry(topic) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let schema = self.writer.add_schema(M::NAME, "ros2msg", M::schema().as_bytes())?;
                let qos = if topic == topic::EXTRINSICS { LATCHED } else { "" };
                let metadata = [("offered_qos_profiles".into(), qos.into())].into();
                *new.insert(self.writer.add_channel(schema, topic, "cdr", &metadata)?)
            }
        };
        self.log_time_ns += 1;
        let time = self.log_time_ns;
        let header = MessageHeader { channel_id, sequence: 0, log_time: time, publish_time: time };
        message.encode_into(&mut self.encoded);
        Ok(self.writer.write_to_known_channel(&header, &self.encoded)?)
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.flush()?;
        (self.chunks, self.flushed) = (self.chunks + 1, Instant::now());
        Ok(self.syncer.as_mut().map_or(Ok(()), Syncer::keep_up)?)
    }
}
