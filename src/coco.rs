//! Boxes from a COCO file: in place of the detector's, or as the truth to hold it against.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::camera::{Frame, Rect};
use crate::error::{BadInput, Blame};
use crate::files;
use crate::fruit::Detection;

/// A frame folder's own COCO file.
pub const ANNOTATIONS: &str = "annotations.json";
const MAX_BOXES_A_FRAME: usize = 2000;

#[derive(Deserialize)]
#[serde(expecting = "a COCO data set, with `images` and `annotations`")]
struct Coco {
    images: Vec<CocoImage>,
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Value,
    #[serde(default)]
    info: Value,
}

#[derive(Deserialize)]
pub struct CocoImage {
    pub id: Value,
    file_name: String,
    width: Option<f32>,
    height: Option<f32>,
    #[serde(skip)]
    pub annotations: Vec<Annotation>,
}

/// Fields that only some uses need stay as they were written, and are null if absent.
#[derive(Deserialize)]
pub struct Annotation {
    image_id: Value,
    bbox: [f32; 4],
    score: Option<f32>,
    #[serde(default)]
    pub category_id: Value,
    #[serde(default)]
    pub id: Value,
    #[serde(default)]
    pub iscrowd: Value,
    #[serde(default)]
    pub fruit_id: Value,
    #[serde(default)]
    pub diameter_mm: Value,
    #[serde(default)]
    pub visibility: Value,
    #[serde(default)]
    pub ripe: Value,
    /// Where labelling tools put a user's own fields.
    #[serde(default)]
    pub attributes: Value,
    /// Its place in the file's list.
    #[serde(skip)]
    pub index: usize,
    #[serde(skip)]
    pub category: Category,
}

/// A category's name, which is empty if it is not listed.
#[derive(Clone, Default)]
pub struct Category(pub String);

pub struct CocoBoxes {
    path: PathBuf,
    pub info: Value,
    /// By the name of their frame.
    pub images: HashMap<String, CocoImage>,
}

impl CocoBoxes {
    /// Those of every category.
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::new(path, files::read_json(path)?).blame(path)
    }

    /// Reads a data set, or a bare list of results whose image ids are those of the annotations in
    /// the frame folder `source`.
    pub fn read_for(source: &Path, path: &Path) -> Result<Self, BadInput> {
        let annotations = source.join(ANNOTATIONS);
        Self::read_either(path, || {
            if annotations.exists() {
                return Ok(Self::read(&annotations)?.bare_images());
            }
            let why = format!(
                "a list of results does not name its frames, and there is no {} to name them: \
                 give a COCO data set, with `images` and `annotations`",
                annotations.display()
            );
            Err(BadInput::file(path, why))
        })
    }

    /// Reads a data set, or a bare list of results whose image ids are this data set's.
    pub fn read_results(&self, path: &Path) -> Result<Self, BadInput> {
        Self::read_either(path, || Ok(self.bare_images()))
    }

    fn read_either(
        path: &Path,
        images: impl FnOnce() -> Result<Vec<CocoImage>, BadInput>,
    ) -> Result<Self, BadInput> {
        let text = files::read_text(path)?;
        let coco = if text.trim_start().starts_with('[') {
            let (images, annotations) = (images()?, files::parse_json(path, &text)?);
            Coco { images, annotations, categories: Value::Null, info: Value::Null }
        } else {
            files::parse_json(path, &text)?
        };
        Self::new(path, coco).blame(path)
    }

    fn bare_images(&self) -> Vec<CocoImage> {
        let images = self.images.values().map(|image| CocoImage {
            id: image.id.clone(),
            file_name: image.file_name.clone(),
            annotations: Vec::new(),
            ..*image
        });
        images.collect()
    }

    fn new(path: &Path, coco: Coco) -> Result<Self, String> {
        let listed = coco.categories.as_array().into_iter().flatten();
        let names: HashMap<_, _> = listed
            .filter_map(|category| Some((id_text(&category["id"]), category["name"].as_str()?)))
            .collect();
        let mut by_id = HashMap::new();
        for image in coco.images {
            if let Some(other) = by_id.insert(id_text(&image.id), image) {
                return Err(format!("two images have the id {}", other.id));
            }
        }
        for (index, annotation) in coco.annotations.into_iter().enumerate() {
            let Annotation { image_id, category_id, bbox, .. } = &annotation;
            let Detection { bounds, score } = annotation.detection();
            let Some(image) = by_id.get_mut(&id_text(image_id)) else {
                return Err(format!(
                    "annotations[{index}] is of image {image_id}, which is not listed"
                ));
            };
            if !(bounds.size().min() > 0.0
                && bounds.longer_side() >= 1.0
                && bounds.area().is_finite())
            {
                return Err(format!(
                    "annotations[{index}]: bbox {bbox:?} is not x, y, width and height in pixels"
                ));
            }
            if !(0.0..=1.0).contains(&score) {
                return Err(format!("annotations[{index}]: score {score} is not from 0 to 1"));
            }
            if image.annotations.len() == MAX_BOXES_A_FRAME {
                return Err(format!(
                    "{:?} has more than the limit of {MAX_BOXES_A_FRAME} boxes",
                    image.file_name
                ));
            }
            let name = names.get(&id_text(category_id)).copied().unwrap_or_default();
            let category = Category(name.into());
            image.annotations.push(Annotation { index, category, ..annotation });
        }
        let mut images = HashMap::new();
        for image in by_id.into_values() {
            if let Some(other) = images.insert(frame_name(&image.file_name), image) {
                return Err(format!("two images are named {:?}", frame_name(&other.file_name)));
            }
        }
        Ok(Self { path: path.into(), info: coco.info, images })
    }

    /// Drops the boxes of every other category.
    pub fn only(mut self, wanted: impl Fn(&Category) -> bool) -> Self {
        for image in self.images.values_mut() {
            image.annotations.retain(|annotation| wanted(&annotation.category));
        }
        self
    }

    pub fn has_any_in(&self, frame: &Frame) -> bool {
        self.images.get(&frame.name).is_some_and(|image| !image.annotations.is_empty())
    }

    /// Of a frame that it does not list, the file does not even say that there is no fruit.
    pub fn image_of(&self, Frame { name, .. }: &Frame) -> Result<&CocoImage, BadInput> {
        self.images.get(name).ok_or_else(|| {
            let why = format!(
                "it does not list the frame {name:?}: `images` needs a file_name with that stem, \
                 even if it has no boxes"
            );
            BadInput::file(&self.path, why)
        })
    }

    /// In the file's order.
    pub fn of(&self, frame: &Frame, min_score: f32) -> Result<Vec<Detection>, BadInput> {
        let refuse = |cause: String| Err(BadInput::file(&self.path, cause));
        let (name, picture) = (&frame.name, Rect::of_image(frame.colour.dimensions()));
        let image = self.image_of(frame)?;
        let [width, height] = picture.size().into();
        let stated = (image.width.unwrap_or(width), image.height.unwrap_or(height));
        if stated != (width, height) {
            return refuse(format!(
                "its boxes for {name:?} are for {}×{}, but the frame is {width}×{height}",
                stated.0, stated.1
            ));
        }
        let boxes = image.annotations.iter().map(Annotation::detection);
        let astray = |Detection { bounds, .. }: &Detection| {
            bounds.intersection(&picture).is_none()
                || bounds.longer_side() > 2.0 * picture.longer_side()
        };
        if let Some(lost) = boxes.clone().find(astray) {
            return refuse(format!(
                "the box {:?} lies outside {name:?}, or far beyond it",
                lost.bounds.xywh()
            ));
        }
        Ok(boxes.filter(|found| found.score >= min_score).collect())
    }
}

impl Annotation {
    pub fn detection(&self) -> Detection {
        Detection { bounds: Rect::from_xywh(self.bbox), score: self.score.unwrap_or(1.0) }
    }
}

impl Category {
    /// In lower case.
    pub fn words(&self) -> Vec<String> {
        let words = self.0.split(|letter: char| !letter.is_alphabetic());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    }

    /// What a name such as "Ripe" or "unripe_apple" says.
    pub fn ripe(&self) -> Option<bool> {
        let mut words = self.words();
        words.retain(|word| !["apple", "apples", "fruit", "fruits"].contains(&word.as_str()));
        match &*words.concat() {
            "ripe" => Some(true),
            "unripe" | "notripe" | "nonripe" => Some(false),
            _ => None,
        }
    }
}

/// The stem of a picture's path, from Windows or from Linux.
pub fn frame_name(file_name: &str) -> String {
    let file = PathBuf::from(file_name.replace('\\', "/"));
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// 7, 7.0 and "7" are one id. Null is empty.
pub fn id_text(id: &Value) -> String {
    match id {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        number => number.to_string().trim_end_matches(".0").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_category_that_denies_ripeness_is_unripe_and_one_that_hedges_is_neither() {
        for (names, ripe) in [
            (["Ripe", "ripe_apple", "ripe fruits"], Some(true)),
            (["not ripe", "Non-ripe apple", "unripe_fruit"], Some(false)),
            (["apple", "half ripe", "overripe"], None),
        ] {
            assert_eq!(names.map(|name| Category(name.into()).ripe()), [ripe; 3], "{names:?}");
        }
    }
}
