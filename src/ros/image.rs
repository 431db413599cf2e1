//! Pictures, raw and compressed.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::message::{Definition, HEADER, TIME};
use super::{Header, Message};
use crate::camera::{Colour, DepthImage, Encoding};

/// Float depth is kept in halves of a millimetre, which reach 32 m and hold whole ones exactly.
pub const FLOAT_UNIT_M: f32 = 0.0005;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image<'a> {
    pub header: Header,
    pub height: u32,
    pub width: u32,
    pub encoding: String,
    pub is_bigendian: u8,
    /// Bytes from one row to the next.
    pub step: u32,
    #[serde(borrow, with = "serde_bytes")]
    pub data: Cow<'a, [u8]>,
}

impl Message for Image<'_> {
    const NAME: &'static str = "sensor_msgs/msg/Image";
    const FIELDS: &'static str = "std_msgs/Header header\nuint32 height\nuint32 width\nstring encoding\n\
                          uint8 is_bigendian\nuint32 step\nuint8[] data";
    const USES: &'static [Definition] = &[HEADER, TIME];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompressedImage {
    pub header: Header,
    pub format: String,
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
}

impl Message for CompressedImage {
    const NAME: &str = "sensor_msgs/msg/CompressedImage";
    const FIELDS: &str = "std_msgs/Header header\nstring format\nuint8[] data";
    const USES: &[Definition] = &[HEADER, TIME];
}

impl<'a> Image<'a> {
    fn new(
        header: Header,
        (width, height): (u32, u32),
        encoding: &str,
        data: impl Into<Cow<'a, [u8]>>,
    ) -> Self {
        let data = data.into();
        let step = (data.len() / height.max(1) as usize) as u32;
        Self { header, height, width, encoding: encoding.into(), is_bigendian: 0, step, data }
    }

    pub fn of_colour(header: Header, colour: &'a Colour) -> Self {
        let (encoding, bytes) = colour.raw();
        let encoding = match encoding {
            Encoding::Rgb => "rgb8",
            Encoding::Bgr => "bgr8",
            Encoding::Yuyv => "yuv422_yuy2",
        };
        Self::new(header, colour.dimensions(), encoding, bytes)
    }

    /// ROS takes integers for millimetres (REP 118), so any other unit becomes metres.
    pub fn of_depth(header: Header, depth: &'a DepthImage, metres_per_unit: f32) -> Self {
        if metres_per_unit == 0.001 && cfg!(target_endian = "little") {
            return Self::new(header, depth.dimensions(), "16UC1", bytemuck::cast_slice(depth));
        }
        let metres = |&z| if z == 0 { f32::NAN } else { f32::from(z) * metres_per_unit };
        let floats: Vec<_> = depth.iter().map(|z| metres(z).to_le_bytes()).collect();
        Self::new(header, depth.dimensions(), "32FC1", floats.into_flattened())
    }

    pub fn colour(&self) -> Result<Colour> {
        let opaque = |[a, b, c, _]: [u8; 4]| [a, b, c];
        let (encoding, bytes) = match self.encoding.to_ascii_lowercase().as_str() {
            "rgb8" => (Encoding::Rgb, self.pixels(|rgb: [u8; 3]| rgb)?.into_flattened()),
            "bgr8" => (Encoding::Bgr, self.pixels(|bgr: [u8; 3]| bgr)?.into_flattened()),
            "rgba8" => (Encoding::Rgb, self.pixels(opaque)?.into_flattened()),
            "bgra8" => (Encoding::Bgr, self.pixels(opaque)?.into_flattened()),
            "yuyv" | "yuv422_yuy2" => {
                (Encoding::Yuyv, self.pixels(|[y, uv]| [y, uv])?.into_flattened())
            }
            "uyvy" | "yuv422" => (Encoding::Yuyv, self.pixels(|[uv, y]| [y, uv])?.into_flattened()),
            _ => bail!(
                "the encoding {:?} is not read as colour: record rgb8, bgr8, rgba8, bgra8, yuyv or uyvy",
                self.encoding
            ),
        };
        Colour::new(encoding, (self.width, self.height), bytes)
            .context("a YUV picture must have an even width")
    }

    /// Integers stay as they are. Floats are metres, and become units of `metres_per_unit`; what
    /// does not fit in 16 bits is no reading.
    pub fn depth(&self, metres_per_unit: f32) -> Result<DepthImage> {
        let big = self.is_bigendian != 0;
        let units = match self.encoding.as_str() {
            "16UC1" | "mono16" if big => self.pixels(u16::from_be_bytes)?,
            "16UC1" | "mono16" => self.pixels(u16::from_le_bytes)?,
            "32FC1" => self.pixels(|bytes| {
                let metres =
                    if big { f32::from_be_bytes(bytes) } else { f32::from_le_bytes(bytes) };
                depth_units(metres, metres_per_unit)
            })?,
            other => {
                bail!("the encoding {other:?} is not read as depth: record 16UC1, mono16 or 32FC1")
            }
        };
        Ok(DepthImage::from_raw(self.width, self.height, units).expect("every row is whole"))
    }

    /// Without the padding of the rows.
    fn pixels<const BYTES: usize, T>(&self, convert: impl Fn([u8; BYTES]) -> T) -> Result<Vec<T>> {
        let [width, height, step] = [self.width, self.height, self.step].map(|n| n as usize);
        ensure!(
            width * height > 0 && step >= width * BYTES && self.data.len() == step * height,
            "{} bytes in rows of {step} are not a {width}×{height} {} picture",
            self.data.len(),
            self.encoding
        );
        let mut pixels = Vec::with_capacity(width * height);
        for row in self.data.chunks(step) {
            pixels.extend(row.as_chunks().0[..width].iter().map(|&pixel| convert(pixel)));
        }
        Ok(pixels)
    }
}

/// 0, which is no reading, for a NaN and for what 16 bits cannot hold.
pub fn depth_units(metres: f32, metres_per_unit: f32) -> u16 {
    u16::try_from((metres / metres_per_unit + 0.5) as i32).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_depth_value_comes_back_exactly_in_any_unit() {
        let depth = DepthImage::from_raw(256, 256, (0..=u16::MAX).collect()).unwrap();
        for (unit, encoding) in [(0.001, "16UC1"), (0.0001, "32FC1"), (0.000_124_987, "32FC1")] {
            let sent = Image::of_depth(Header::default(), &depth, unit).encode();
            let image = Image::decode(&sent).unwrap();
            assert_eq!(image.encoding, encoding);
            assert!(image.depth(unit).unwrap() == depth, "{unit}");
        }
    }

    #[test]
    fn floats_that_are_no_distance_or_too_far_are_no_reading() {
        let metres = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -1.0, 65.6, 1.5];
        assert_eq!(metres.map(|z| depth_units(z, 0.001)), [0, 0, 0, 0, 0, 1500]);
    }

    #[test]
    fn red_stays_red_in_every_encoding_with_padded_rows() {
        let red: [(_, &[u8]); 8] = [
            ("rgb8", &[255, 0, 0, 255, 0, 0]),
            ("bgr8", &[0, 0, 255, 0, 0, 255]),
            ("rgba8", &[255, 0, 0, 9, 255, 0, 0, 9]),
            ("bgra8", &[0, 0, 255, 9, 0, 0, 255, 9]),
            ("yuyv", &[81, 90, 81, 240]),
            ("yuv422_yuy2", &[81, 90, 81, 240]),
            ("uyvy", &[90, 81, 240, 81]),
            ("yuv422", &[90, 81, 240, 81]),
        ];
        for (encoding, row) in red {
            let data = [row, &[7; 5]].concat().repeat(2);
            let colour = Image::new(Header::default(), (2, 2), encoding, data).colour().unwrap();
            assert_eq!(*colour.rgb().as_raw(), [255, 0, 0].repeat(4), "{encoding}");
            let again = Image::of_colour(Header::default(), &colour).colour().unwrap();
            assert_eq!(again.raw(), colour.raw());
        }
    }

    #[test]
    fn rows_that_are_too_short_or_missing_are_refused() {
        for (size, bytes) in [((2, 2), 10), ((2, 2), 13), ((0, 0), 0), ((u32::MAX, u32::MAX), 1)] {
            assert!(Image::new(Header::default(), size, "rgb8", vec![0; bytes]).colour().is_err());
        }
    }
}
