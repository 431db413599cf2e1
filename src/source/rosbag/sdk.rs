//! The `.db3` files of the RealSense SDK and Viewer, in which all but the pictures is text such as
//! `width=640;height=480`.
//!
//! Their standard `CameraInfo` and `/tf_static` are left unread: older files lack them, the one
//! misnames the distortion, and the other has x forward under the names of the pictures' frames.

use std::str::FromStr;

use anyhow::{Context, Result};

use super::bag::expand;
use crate::camera::Intrinsics;
use crate::ros::{self, CompressedImage, Extrinsics, Image, Message, Record, Text};

/// It marks the format of a picture that is [`unpacked`].
pub const PACKED: &str = "; zstd; ";

/// The topics that go with `/device_0/sensor_0/Depth_0/image/data`, compressed or not.
#[derive(Clone)]
pub struct SdkTopics {
    pub device: String,
    pub intrinsics: String,
    pub metadata: String,
    pub unit: String,
    /// The number of the group of sensors follows it.
    pub extrinsics: String,
}

impl SdkTopics {
    pub fn of(pictures: &str) -> Option<Self> {
        let (stream, _) = pictures.split_once("/image/")?;
        let (sensor, _) = stream.rsplit_once('/')?;
        let (device, _) = sensor.split_once("/sensor_")?;
        device.starts_with("/device_").then(|| Self {
            device: device.into(),
            intrinsics: format!("{stream}/camera_info"),
            metadata: format!("{stream}/image/metadata"),
            unit: format!("{sensor}/option/Depth_Units/value"),
            extrinsics: format!("{stream}/tf/ref_"),
        })
    }
}

/// What PNG cannot hold is a `CompressedImage` with a format such as `YUYV; zstd; 640x480 step=1280`.
pub fn unpacked(
    CompressedImage { header, format, data }: CompressedImage,
) -> Result<Image<'static>> {
    let layout = || {
        let (encoding, rest) = format.split_once(PACKED)?;
        let ((width, height), step) = rest
            .split_once(" step=")
            .and_then(|(size, step)| Some((size.split_once('x')?, step)))?;
        Some((encoding.into(), width.parse().ok()?, height.parse().ok()?, step.parse().ok()?))
    };
    let (encoding, width, height, step) =
        layout().with_context(|| format!("the format {format:?} is not read"))?;
    Ok(Image { header, height, width, encoding, is_bigendian: 0, step, data: expand(data)?.into() })
}

pub struct Fields(String);

impl Fields {
    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self(Text::decode(&record.data)?.data))
    }

    fn get<T: FromStr>(&self, key: &str) -> Result<T> {
        let value = self.0.split(';').find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
        value
            .and_then(|value| value.parse().ok())
            .with_context(|| format!("it has no {key} that can be read"))
    }

    fn list<const N: usize>(&self, key: &str) -> Result<[f64; N]> {
        let numbers: Option<Vec<_>> =
            self.get::<String>(key)?.split(',').map(|n| n.parse().ok()).collect();
        numbers
            .and_then(|numbers| numbers.try_into().ok())
            .with_context(|| format!("its {key} is not {N} numbers"))
    }

    pub fn intrinsics(&self) -> Result<Intrinsics> {
        Ok(Intrinsics {
            width: self.get("width")?,
            height: self.get("height")?,
            fx: self.get("fx")?,
            fy: self.get("fy")?,
            cx: self.get("ppx")?,
            cy: self.get("ppy")?,
            distortion: ros::distortion(&self.get::<String>("model")?, &self.list::<5>("coeffs")?)?,
        })
    }

    /// From the frame of the group's first stream to this one's.
    pub fn extrinsics(&self) -> Result<Extrinsics> {
        Ok(Extrinsics { rotation: self.list("rotation")?, translation: self.list("translation")? })
    }

    /// In metres, from an option's value or a frame's metadata. The SDK says 0 when it does not know.
    pub fn depth_unit(&self) -> Option<f32> {
        let unit = self.0.parse().or_else(|_| self.get("depth_units"));
        unit.ok().filter(|unit| (1e-6..=1.0).contains(unit))
    }

    /// Which clock timed the frame, and what it read in nanoseconds.
    pub fn exposure(&self) -> Option<(String, i64)> {
        let ms: f64 = self.get("timestamp").ok()?;
        Some((self.get("timestamp_domain").ok()?, (ms * 1e6) as i64))
    }
}
