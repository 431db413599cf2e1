//! What the annotations say of each frame.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;

use serde_json::Value;

use crate::camera::{Frame, Rect};
use crate::coco::Category;
use crate::coco::{Annotation, CocoBoxes, id_text};
use crate::error::{BadInput, Blame};
use crate::size::PLAUSIBLE_MM;

/// With one of these in its name, a category is not the fruit itself.
const NOT_THE_FRUIT: [&str; 12] = [
    "not", "non", "no", "leaf", "leaves", "tree", "trunk", "branch", "stem", "calyx", "flower",
    "blossom",
];

pub struct Truth {
    pub coco: CocoBoxes,
    /// By the name of their frame.
    pub(super) images: HashMap<String, Image>,
    /// Every apple is boxed, so whatever else is reported is wrong.
    pub(super) exhaustive: bool,
    /// The ids of the apples' categories, with the ripeness that each one names.
    apple_ids: Vec<(Value, Option<bool>)>,
    /// What a reader of the figures must know.
    pub(super) cautions: Vec<String>,
}

pub struct Image {
    pub id: Value,
    /// Its place in the order of the ids, by which COCO ranks equal scores.
    pub rank: usize,
    pub labels: Vec<Label>,
}

#[derive(Clone)]
pub struct Label {
    pub id: String,
    pub bounds: Rect,
    /// Its category, if it is not an apple.
    pub other: Option<String>,
    /// It marks a region of many, which are neither asked for nor held against the detector.
    pub crowd: bool,
    pub ripe: Option<bool>,
    /// The same in every frame that shows this fruit.
    pub fruit: Option<String>,
    pub diameter_mm: Option<f64>,
    pub visibility: Option<f64>,
}

impl Truth {
    /// `apples` names the apples' categories. If it is empty, their names must say so.
    pub fn read(path: &Path, apples: &[String]) -> Result<Self, BadInput> {
        Self::new(CocoBoxes::read(path)?, apples).blame(path)
    }

    fn new(coco: CocoBoxes, apples: &[String]) -> Result<Self, String> {
        let mut listed: Vec<_> = coco.images.iter().collect();
        listed.sort_by_key(|(_, image)| (image.id.as_i64(), id_text(&image.id)));
        let annotations = listed.iter().flat_map(|(_, image)| &image.annotations);
        let apples = apple_categories(annotations.clone(), apples)?;
        let mut apple_ids = Vec::new();
        for annotation in annotations.filter(|it| apples.contains(&it.category.0)) {
            let entry = (annotation.category_id.clone(), annotation.category.ripe());
            if apple_ids.iter().all(|(_, ripe)| *ripe != entry.1) {
                apple_ids.push(entry);
            }
        }
        let mut images = HashMap::new();
        for (rank, (name, image)) in listed.into_iter().enumerate() {
            let labels = image.annotations.iter().map(|annotation| {
                Label::new(annotation, apples.contains(&annotation.category.0))
                    .map_err(|why| format!("annotations[{}]: {why}", annotation.index))
            });
            let labels = labels.collect::<Result<_, _>>()?;
            images.insert(name.clone(), Image { id: image.id.clone(), rank, labels });
        }
        let exhaustive = flag("info.exhaustive", &coco.info["exhaustive"])?.unwrap_or(true);
        let mut cautions = Vec::new();
        if coco.info["model_labelled"] == true {
            cautions.push(
                "The annotations are model-labelled: these figures are agreement with that model, not with the truth.".into(),
            );
        }
        Ok(Self { coco, images, exhaustive, apple_ids, cautions })
    }

    /// `None` if the annotations do not list it.
    pub(super) fn of(&self, frame: &Frame) -> Result<Option<&Image>, BadInput> {
        // This checks that the boxes fit the frame.
        self.images
            .get(&frame.name)
            .map(|image| self.coco.of(frame, 0.0).map(|_| image))
            .transpose()
    }

    /// The category that a fruit is reported in.
    pub(super) fn category_id(&self, ripe: bool) -> Value {
        let named = |wanted| self.apple_ids.iter().find(|(_, ripe)| *ripe == wanted);
        let best = named(Some(ripe)).or(named(None)).or(self.apple_ids.first());
        best.map_or(1.into(), |(id, _)| id.clone())
    }
}

fn apple_categories<'a>(
    annotations: impl Iterator<Item = &'a Annotation>,
    named: &[String],
) -> Result<BTreeSet<String>, String> {
    let mut used: BTreeSet<_> = annotations.map(|it| it.category.0.clone()).collect();
    if let Some(unknown) = named.iter().find(|&name| !used.contains(name)) {
        return Err(format!("--apples is {unknown:?}, and its boxes' categories are {used:?}"));
    }
    if !named.is_empty() {
        return Ok(named.iter().cloned().collect());
    }
    let is_apple = |name: &String| {
        let words = Category(name.clone()).words();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
        words.is_empty()
            || has(&["ripe", "unripe"])
            || (has(&["apple", "apples", "fruit"]) && !has(&NOT_THE_FRUIT))
    };
    if !used.is_empty() && !used.iter().any(is_apple) {
        return Err(format!(
            "which of the categories {used:?} are apples? Name each with --apples"
        ));
    }
    used.retain(is_apple);
    Ok(used)
}

impl Label {
    fn new(annotation: &Annotation, is_apple: bool) -> Result<Self, String> {
        let Annotation { attributes, category, .. } = annotation;
        // An export holds Pippin's own estimates there, which are no truth.
        let attributes =
            if attributes["model_labelled"] == true { &Value::Null } else { attributes };
        let field = |name: &str, own: &Value| match own {
            _ if !is_apple => Value::Null,
            Value::Null => attributes[name].clone(),
            own => own.clone(),
        };
        // A labelling tool writes 0 for a number that was not filled in.
        let diameter = Some(field("diameter_mm", &annotation.diameter_mm));
        let diameter = diameter.filter(|it| it.as_f64() != Some(0.0)).unwrap_or_default();
        let visibility = field("visibility", &annotation.visibility);
        Ok(Self {
            id: id_text(&annotation.id),
            bounds: annotation.detection().bounds,
            other: (!is_apple).then(|| category.0.clone()),
            crowd: flag("iscrowd", &annotation.iscrowd)?.unwrap_or(false),
            ripe: category.ripe().or(flag("ripe", &field("ripe", &annotation.ripe))?),
            fruit: fruit_name(&id_text(&field("fruit_id", &annotation.fruit_id))),
            diameter_mm: number("diameter_mm", &diameter, caliper_range_mm())?,
            visibility: number("visibility", &visibility, 0.0..=1.0)?,
        })
    }

    /// One apple, which Pippin ought to find.
    pub fn is_apple(&self) -> bool {
        self.other.is_none() && !self.crowd
    }

    pub fn caliper_mm(&self) -> Option<f64> {
        self.diameter_mm.filter(|_| self.is_apple())
    }
}

pub fn caliper_range_mm() -> RangeInclusive<f64> {
    f64::from(*PLAUSIBLE_MM.start())..=f64::from(*PLAUSIBLE_MM.end())
}

/// A spreadsheet drops a number's leading zeros, so "007" and "7" are one fruit.
pub fn fruit_name(written: &str) -> Option<String> {
    let written = written.trim();
    let name = written.parse::<u64>().map_or(written.into(), |number| number.to_string());
    (!written.is_empty()).then_some(name)
}

fn flag(name: &str, value: &Value) -> Result<Option<bool>, String> {
    match id_text(value).to_lowercase().as_str() {
        "" => Ok(None),
        "true" | "1" | "yes" => Ok(Some(true)),
        "false" | "0" | "no" => Ok(Some(false)),
        _ => Err(format!("{name} is {value}, and must be true or false")),
    }
}

fn number(name: &str, value: &Value, range: RangeInclusive<f64>) -> Result<Option<f64>, String> {
    let text = id_text(value);
    match text.trim().replace(',', ".").parse() {
        Ok(number) if range.contains(&number) => Ok(Some(number)),
        _ if text.is_empty() => Ok(None),
        _ => Err(format!("{name} is {value}, and must be {} to {}", range.start(), range.end())),
    }
}
