//! Turns a picture's message, raw or as `image_transport` compresses it, into pixels.

use anyhow::{Context, Result, bail, ensure};

use super::{rvl, sdk};
use crate::camera::{Colour, DepthImage, Encoding};
use crate::ros::{CompressedImage, FLOAT_UNIT_M, Image, Message, Record, depth_units};
use crate::source::picture;

const DEPTH_ENCODINGS: [&str; 3] = ["16UC1", "mono16", "32FC1"];

enum Picture<'a> {
    Raw(Image<'a>),
    Compressed(CompressedImage),
}

impl<'a> Picture<'a> {
    fn of(record: &'a Record) -> Result<Self> {
        let image = if record.schema_name == Image::NAME {
            Image::decode(&record.data)?
        } else {
            match CompressedImage::decode(&record.data)? {
                packed if packed.format.contains(sdk::PACKED) => sdk::unpacked(packed)?,
                compressed => return Ok(Self::Compressed(compressed)),
            }
        };
        picture::check_size(image.width, image.height)?;
        Ok(Self::Raw(image))
    }
}

/// What the camera gave, such as `rgb8`, as far as the message tells.
pub fn encoding(record: &Record) -> Result<String> {
    Ok(match Picture::of(record)? {
        Picture::Raw(image) => image.encoding,
        Picture::Compressed(CompressedImage { format, data, .. }) => {
            // A bare "png" may be either.
            let is_depth = !format.contains(';') && picture::decode_depth(&data).is_ok();
            if is_depth { "16UC1" } else { source_encoding(&format) }.into()
        }
    })
}

pub fn is_depth(encoding: &str) -> bool {
    DEPTH_ENCODINGS.contains(&encoding)
}

/// A format is as in `rgb8; jpeg compressed bgr8` or `16UC1; compressedDepth png`.
fn source_encoding(format: &str) -> &str {
    format.split(';').next().unwrap_or_default().trim()
}

pub fn colour(record: &Record) -> Result<Colour> {
    let CompressedImage { format, data, .. } = match Picture::of(record)? {
        Picture::Raw(image) => return image.colour(),
        Picture::Compressed(compressed) => compressed,
    };
    let source = source_encoding(&format);
    if is_depth(source) || ["mono8", "8UC1"].contains(&source) || source.starts_with("bayer") {
        bail!("the format {format:?} is not read as colour: record the camera's RGB picture");
    }
    let pixels =
        picture::decode_colour(&data).with_context(|| format!("in the format {format:?}"))?;
    // OpenCV, which does the compressing, took the channels for BGR whatever they were. For a
    // TIFF they are given to it unconverted.
    let was_rgb = format.contains("compressed rgb")
        || (format.contains("tiff compressed") && source.starts_with("rgb"));
    let encoding = if was_rgb { Encoding::Bgr } else { Encoding::Rgb };
    Colour::new(encoding, pixels.dimensions(), pixels.into_raw())
        .context("the picture is not whole")
}

/// With its unit in metres, unless that is the stream's to say.
pub fn depth(record: &Record, depth_scale: Option<f32>) -> Result<(DepthImage, Option<f32>)> {
    let float_unit = FLOAT_UNIT_M * depth_scale.unwrap_or(1.0);
    let (image, encoding) = match Picture::of(record)? {
        Picture::Raw(image) => (image.depth(float_unit)?, image.encoding),
        Picture::Compressed(CompressedImage { format, data, .. }) => {
            let image = compressed_depth(&format, &data, float_unit)
                .with_context(|| format!("in the format {format:?}"))?;
            (image, source_encoding(&format).into())
        }
    };
    let unit = if encoding == "32FC1" { Some(FLOAT_UNIT_M) } else { depth_scale.map(f32::recip) };
    Ok((image, unit))
}

fn compressed_depth(format: &str, data: &[u8], float_unit: f32) -> Result<DepthImage> {
    let floats = source_encoding(format) == "32FC1";
    if image::guess_format(data).is_ok_and(|found| found.reading_enabled()) {
        ensure!(!floats, "floats need compressedDepth's header");
        return picture::decode_depth(data);
    }
    // The header is a kind and two floats, with which float depth was stored as a / z + b.
    let (header, body) = data.split_first_chunk::<12>().context("there is no picture")?;
    let [a, b] = [1, 2].map(|field| f32::from_le_bytes(header.as_chunks().0[field]));
    let mut image =
        if format.ends_with("rvl") { rvl::decode(body)? } else { picture::decode_depth(body)? };
    for stored in image.iter_mut().filter(|stored| floats && **stored != 0) {
        // It was rounded down.
        *stored = depth_units(a / (f32::from(*stored) + 0.5 - b), float_unit);
    }
    Ok(image)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{DynamicImage, ImageFormat, RgbImage};

    use super::*;
    use crate::ros::Header;

    fn message(format: &str, header: &[u8], picture: impl Into<DynamicImage>) -> Record {
        let mut png = Cursor::new(Vec::new());
        picture.into().write_to(&mut png, ImageFormat::Png).unwrap();
        let data = [header, png.get_ref()].concat();
        let data =
            CompressedImage { header: Header::default(), format: format.into(), data }.encode();
        Record {
            topic: String::new(),
            schema_name: CompressedImage::NAME.into(),
            log_time_ns: 0,
            data,
        }
    }

    #[test]
    fn red_stays_red_whichever_order_opencv_was_given() {
        for (format, stored) in [
            ("png", [255, 0, 0]),
            ("rgb8; png compressed bgr8", [255, 0, 0]),
            ("rgb8; png compressed rgb8", [0, 0, 255]),
            ("rgb8; tiff compressed ", [0, 0, 255]),
            ("bgr8; tiff compressed ", [255, 0, 0]),
        ] {
            let record = message(format, &[], RgbImage::from_pixel(1, 1, stored.into()));
            assert_eq!(**colour(&record).unwrap().rgb().as_raw(), [255, 0, 0], "{format}");
        }
    }

    /// `image_transport`'s defaults are a quantisation of 100 and a range of 10 m.
    #[test]
    fn inverse_depth_becomes_metres() {
        let (a, b) = (100.0 * 101.0_f32, 1.0 - 100.0 * 101.0 / 10.0_f32);
        let header = [[0; 4], a.to_le_bytes(), b.to_le_bytes()].concat();
        let stored = vec![0, (a / 0.5 + b) as u16, (a / 1.5 + b) as u16];
        let record = message(
            "32FC1; compressedDepth png",
            &header,
            DepthImage::from_raw(3, 1, stored).unwrap(),
        );
        let (image, unit) = depth(&record, None).unwrap();
        assert_eq!((image.into_raw(), unit), (vec![0, 1000, 3000], Some(0.0005)));
    }
}
