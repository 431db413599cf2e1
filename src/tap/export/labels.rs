//! The COCO `annotations.json`, and the `masks.json` that training reads.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::mask::Mask;
use crate::camera::Timing;
use crate::coco::ANNOTATIONS;
use crate::files::{Outlast, write_whole};
use crate::fruit::Reason;
use crate::numbers::rounded;
use crate::tap::{FruitEntry, Processed};

const APPLE: u8 = 1;
const NOT_APPLE: u8 = 2;

pub struct Labels {
    images: Spool,
    annotations: Spool,
    masks: Spool,
}

impl Labels {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            images: Spool::new(folder)?,
            annotations: Spool::new(folder)?,
            masks: Spool::new(folder)?,
        })
    }

    pub fn count(&self) -> u64 {
        self.annotations.count
    }

    /// Nothing is added before what it refers to.
    pub fn add(
        &mut self,
        Processed { frame, fruits, crops, .. }: &Processed,
        name: &str,
    ) -> io::Result<()> {
        let (image_id, (width, height)) = (self.images.count + 1, frame.colour.dimensions());
        let mut image = json!({"id": image_id, "file_name": format!("color/{name}.png"), "width": width, "height": height});
        if let Timing::At { ms } = frame.timing {
            image["time_ms"] = ms.into();
        }
        self.images.push(image)?;
        for (fruit, crop) in fruits.iter().zip(crops) {
            let bounds = fruit.sighting.detection.bounds.intersection(&crop.picture);
            let bounds = bounds.filter(|bounds| bounds.size().min() >= 1.0);
            let Some(bounds) = bounds.filter(|_| fruit.reason != Reason::Duplicate) else {
                continue;
            };
            let (id, mask, entry) = (self.count() + 1, Mask::of(crop), FruitEntry::from(fruit));
            let mut code = json!({"size": [height, width], "counts": mask.counts()});
            let annotation = json!({
                "id": id,
                "image_id": image_id,
                "category_id": if fruit.reason == Reason::NotApple { NOT_APPLE } else { APPLE },
                "bbox": bounds.xywh().map(|pixels| rounded(pixels, 2)),
                "score": entry.score,
                "area": mask.area(),
                "iscrowd": 0,
                "segmentation": code,
                "attributes": {
                    "model_labelled": true,
                    "track": entry.track,
                    "ripe": entry.ripe,
                    "ripeness": entry.ripeness,
                    "visible": entry.visible,
                    "diameter_mm": entry.diameter_mm,
                    "diameter_sd_mm": entry.diameter_sd_mm,
                },
            });
            code["predicted_iou"] = rounded(mask.predicted_iou, 3).into();
            self.masks.push(format_args!("\"{id}\":{code}"))?;
            self.annotations.push(annotation)?;
        }
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        write_whole(&folder.join("masks.json"), Outlast::Kill, |out| {
            Ok(self.masks.write(out, "{", "}\n")?)
        })?;
        let info = json!({
            "description": "Model-labelled by Pippin. No person has checked it.",
            "version": env!("CARGO_PKG_VERSION"),
            "model_labelled": true,
            "exhaustive": false,
        });
        let categories =
            json!([{"id": APPLE, "name": "apple"}, {"id": NOT_APPLE, "name": "not_apple"}]);
        write_whole(&folder.join(ANNOTATIONS), Outlast::Kill, |out| {
            write!(out, "{{\"info\":{info},\n\"licenses\":[],\n\"categories\":{categories},\n")?;
            self.images.write(out, "\"images\":[", "],\n")?;
            Ok(self.annotations.write(out, "\"annotations\":[", "]}\n")?)
        })
    }
}

/// The entries of a JSON list, in a file with no name, so that a long export takes no more memory.
struct Spool {
    file: File,
    /// Of the whole entries: a full disk may have torn one after them.
    bytes: u64,
    count: u64,
}

impl Spool {
    fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, bytes: 0, count: 0 })
    }

    fn push(&mut self, entry: impl std::fmt::Display) -> io::Result<()> {
        let text = format!("{}\n{entry}", if self.count == 0 { "" } else { "," });
        self.file.write_all_at(text.as_bytes(), self.bytes)?;
        (self.bytes, self.count) = (self.bytes + text.len() as u64, self.count + 1);
        Ok(())
    }

    fn write(&self, out: &mut impl Write, before: &str, after: &str) -> io::Result<()> {
        (&self.file).rewind()?;
        out.write_all(before.as_bytes())?;
        io::copy(&mut (&self.file).take(self.bytes), out)?;
        out.write_all(after.as_bytes())
    }
}
