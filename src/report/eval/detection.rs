//! Average precision and recall, as `pycocotools` computes them for boxes of every size.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Compared;
use super::matching::{best_first, claim};
use super::truth::{Image, Label, Truth};
use crate::fruit::Sighting;
use crate::numbers::mean_f64;

/// Only an image's best boxes are scored.
const MAX_BOXES: usize = 100;
const IOU_STEPS: usize = 10;
/// The step at which the IoU is 0.75.
const STRICT: usize = 5;

/// 0.5 to 0.95, to the last bit as NumPy spaces them.
pub fn ious() -> [f64; IOU_STEPS] {
    std::array::from_fn(
        |step| if step == 9 { 0.95 } else { step as f64 * ((0.95 - 0.5) / 9.0) + 0.5 },
    )
}

#[derive(Default)]
pub struct Finds {
    /// Of all apples, the ripe and the unripe.
    classes: [Class; 3],
    others: BTreeMap<String, Other>,
    reported: usize,
    unboxed: usize,
    pub results: Vec<Found>,
}

#[derive(Default)]
struct Class {
    apples: usize,
    found: usize,
    judged_right: usize,
    boxes: Vec<Scored>,
}

struct Scored {
    score: f32,
    image_rank: usize,
    /// Whether it is right at each IoU; `None` where it lies on a label that does not count.
    hits: [Option<bool>; IOU_STEPS],
}

/// An entry of a COCO list of results.
#[derive(Serialize)]
pub struct Found {
    image_id: Value,
    category_id: Value,
    bbox: [f32; 4],
    score: f32,
}

/// Boxes of something that is not an apple, and how many of them Pippin took for one.
#[derive(Clone, Default, Serialize)]
pub struct Other {
    pub boxes: usize,
    pub reported: usize,
}

#[derive(Serialize)]
pub struct Table {
    pub reported: usize,
    /// Of those, how many lie on no label.
    pub unboxed: usize,
    pub others: BTreeMap<String, Other>,
    pub all: Option<Scores>,
    pub ripe: Option<Scores>,
    pub unripe: Option<Scores>,
}

/// What needs precision is `None` unless every apple is boxed.
#[derive(Serialize)]
pub struct Scores {
    pub apples: usize,
    /// At IoU 0.5, whatever ripeness they were given.
    pub found: usize,
    /// Of those, for a class of ripeness.
    pub judged_right: Option<usize>,
    pub ap50: Option<f64>,
    pub ap75: Option<f64>,
    pub map: Option<f64>,
    pub precision50: Option<f64>,
    pub recall50: f64,
    pub recall75: f64,
    pub mean_recall: f64,
    pub recall_by_iou: [f64; IOU_STEPS],
    /// Precision at each hundredth of recall, for IoU 0.5 and 0.75.
    #[serde(skip)]
    pub curves: Option<[Vec<f64>; 2]>,
}

const RIPENESS: [Option<bool>; 3] = [None, Some(true), Some(false)];

impl Finds {
    pub fn add(&mut self, compared: &Compared, image: &Image, truth: &Truth) {
        let Compared { sightings, labels, pairs, .. } = compared;
        for (class, ripe) in self.classes.iter_mut().zip(RIPENESS) {
            class.add(compared, image.rank, ripe);
        }
        for (label, found) in labels.iter().zip(&pairs.sighting).filter(|(label, _)| !label.crowd) {
            if let Some(category) = &label.other {
                let other = self.others.entry(category.clone()).or_default();
                other.boxes += 1;
                other.reported += usize::from(found.is_some());
            }
        }
        self.reported += sightings.len();
        self.unboxed += pairs.label.iter().filter(|label| label.is_none()).count();
        self.results.extend(sightings.iter().map(|sighting| Found {
            image_id: image.id.clone(),
            category_id: truth.category_id(sighting.is_ripe() == Some(true)),
            bbox: sighting.detection.bounds.xywh(),
            score: sighting.detection.score,
        }));
    }

    pub fn table(&self, exhaustive: bool) -> Table {
        let [all, ripe, unripe] =
            std::array::from_fn(|at| self.classes[at].scores(exhaustive, RIPENESS[at].is_some()));
        let Self { reported, unboxed, .. } = *self;
        Table { reported, unboxed, others: self.others.clone(), all, ripe, unripe }
    }
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = (&'static str, &Scores)> {
        let rows = [("all", &self.all), ("ripe", &self.ripe), ("unripe", &self.unripe)];
        rows.into_iter().filter_map(|(name, scores)| Some((name, scores.as_ref()?)))
    }
}

impl Class {
    /// In a class of ripeness, an apple with no such label counts neither way.
    fn add(&mut self, compared: &Compared, image_rank: usize, ripe: Option<bool>) {
        let sightings = &compared.sightings;
        // A result needs a category, so a fruit that could not be judged goes with the unripe.
        let is_judged_so =
            |seen: &&Sighting| ripe.is_none_or(|ripe| (seen.is_ripe() == Some(true)) == ripe);
        let asked = |label: &Label| label.is_apple() && (ripe.is_none() || label.ripe == ripe);
        for (_, found) in
            compared.labels.iter().zip(&compared.pairs.sighting).filter(|it| asked(it.0))
        {
            let found = found.map(|index| &sightings[index]);
            self.apples += 1;
            self.found += usize::from(found.is_some());
            self.judged_right += usize::from(found.is_some_and(|seen| seen.is_ripe() == ripe));
        }

        let may_be = |label: &&Label| label.ripe.zip(ripe).is_none_or(|(a, b)| a == b);
        let labels: Vec<_> =
            compared.labels.iter().filter(|label| label.other.is_none()).filter(may_be).collect();
        let best = best_first(sightings).into_iter().map(|index| &sightings[index]);
        let best: Vec<_> =
            best.filter(is_judged_so).take(MAX_BOXES).map(|it| it.detection).collect();
        let claims = ious().map(|iou| claim(best.iter().map(|it| it.bounds), &labels, asked, iou));
        self.boxes.extend(best.iter().enumerate().map(|(index, found)| Scored {
            score: found.score,
            image_rank,
            hits: claims.each_ref().map(|claims| match claims[index] {
                Some(label) => asked(labels[label]).then_some(true),
                None => Some(false),
            }),
        }));
    }

    fn scores(&self, exhaustive: bool, is_of_ripeness: bool) -> Option<Scores> {
        if self.apples == 0 {
            return None;
        }
        let mut boxes: Vec<_> = self.boxes.iter().collect();
        boxes.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.image_rank.cmp(&b.image_rank)));
        let paths: [_; IOU_STEPS] = std::array::from_fn(|step| {
            recall_and_precision(boxes.iter().filter_map(|it| it.hits[step]), self.apples)
        });
        let recalls = paths.each_ref().map(|path| path.last().map_or(0.0, |end| end[0]));
        let curves = exhaustive.then(|| paths.each_ref().map(|path| envelope(path)));
        let ap = curves
            .as_ref()
            .map(|curves| curves.each_ref().map(|curve| mean_f64(curve.iter().copied())));
        Some(Scores {
            apples: self.apples,
            found: self.found,
            judged_right: is_of_ripeness.then_some(self.judged_right),
            ap50: ap.map(|ap| ap[0]),
            ap75: ap.map(|ap| ap[STRICT]),
            map: ap.map(mean_f64),
            precision50: paths[0].last().map(|end| end[1]).filter(|_| exhaustive),
            recall50: recalls[0],
            recall75: recalls[STRICT],
            mean_recall: mean_f64(recalls),
            recall_by_iou: recalls,
            curves: curves.map(|curves| [0, STRICT].map(|step| curves[step].clone())),
        })
    }
}

/// After each box.
fn recall_and_precision(hits: impl Iterator<Item = bool>, apples: usize) -> Vec<[f64; 2]> {
    let mut right = 0.0;
    let path = hits.zip(1..).map(|(hit, count)| {
        right += f64::from(hit);
        [right / apples as f64, right / f64::from(count)]
    });
    path.collect()
}

/// At each hundredth of recall, the best precision that is had there or beyond.
fn envelope(path: &[[f64; 2]]) -> Vec<f64> {
    let best_from = |recall: f64| {
        let beyond = &path[path.partition_point(|point| point[0] < recall)..];
        beyond.iter().map(|point| point[1]).fold(0.0, f64::max)
    };
    (0..=100).map(|step| best_from(f64::from(step) * 0.01)).collect()
}
