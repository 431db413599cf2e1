//! Sizes each calipered apple by every method, and sorts the errors by what may explain them.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::Compared;
use super::errors::{Errors, Outcome};
use super::matching::{Pairs, TIGHT_IOU};
use super::truth::Label;
use crate::backend::Workers;
use crate::camera::{DepthScale, Intrinsics};
use crate::fruit::{Crop, Detection, Fruit, Sighting};
use crate::size::{Retain, Sizer, Sizing};

/// Those of Zhu et al.
const RETENTIONS: [&str; 5] = ["0-100", "10-90", "20-80", "30-70", "40-60"];

/// The ways of sizing to compare.
pub struct Methods {
    all: Vec<Sizing>,
    /// The pipeline's own, by its place in `all`.
    chosen: usize,
}

impl Methods {
    /// Every sizer at every retention, or only the `chosen` one of either.
    pub fn around(chosen: Sizing, one_sizer: bool, one_retention: bool) -> Self {
        let mut retentions = RETENTIONS.map(|text| text.parse().expect("it is a band")).to_vec();
        retentions.extend((!retentions.contains(&chosen.retain)).then_some(chosen.retain));
        retentions.retain(|&retain| !one_retention || retain == chosen.retain);
        let (mut all, mut sizing) = (Vec::new(), chosen);
        for &sizer in Sizer::value_variants().iter().filter(|&&it| !one_sizer || it == chosen.sizer)
        {
            for &retain in &retentions {
                (sizing.sizer, sizing.retain) = (sizer, retain);
                all.push(sizing);
            }
        }
        Self { chosen: all.iter().position(|&it| it == chosen).expect("it was kept"), all }
    }
}

pub struct Sizes {
    methods: Methods,
    pub trials: Vec<Trial>,
    /// The number of each fruit that has a name: that of its first trial.
    numbers: HashMap<String, usize>,
}

/// One calipered apple in one frame.
pub struct Trial {
    pub frame: String,
    pub label: Label,
    number: usize,
    pub caliper_mm: f64,
    /// The annotation's, or else the segmenter's estimate from the annotated box.
    pub visibility: f64,
    pub distance_m: Option<f64>,
    pub off_axis_deg: f64,
    /// What the pipeline reported there, at IoU 0.5.
    pub reported: Option<Fruit>,
    /// For each method: from the annotated box, and from the one detected at IoU 0.7.
    outcomes: Vec<[Outcome; 2]>,
}

#[derive(Serialize)]
pub struct Tables {
    pub sizer: Sizer,
    pub retain: Retain,
    /// How many different fruit the calipered apples are.
    pub fruit: usize,
    /// Of how many apples the annotations give no visibility.
    pub visibility_estimated: usize,
    pub iou50: Breakdown,
    pub iou70: Breakdown,
    pub annotated: Breakdown,
    pub methods: Vec<Method>,
}

/// The chosen method's errors, from one kind of box.
#[derive(Serialize)]
pub struct Breakdown {
    pub all: Errors,
    pub visible_30_to_60: Errors,
    pub visible_over_60: Errors,
    pub by_visibility_percent: Vec<Band>,
    pub by_distance_m: Vec<Band>,
    pub by_off_axis_deg: Vec<Band>,
}

#[derive(Serialize)]
pub struct Band {
    pub from: f64,
    pub to: f64,
    #[serde(flatten)]
    pub errors: Errors,
}

#[derive(Serialize)]
pub struct Method {
    pub boxes: &'static str,
    pub sizer: Sizer,
    pub retain: Retain,
    #[serde(flatten)]
    pub errors: Errors,
}

/// In the order of a trial's outcomes.
pub const BOXES: [&str; 2] = ["annotated", "iou70"];

impl Sizes {
    pub fn new(methods: Methods) -> Self {
        Self { methods, trials: Vec::new(), numbers: HashMap::new() }
    }

    pub fn add(
        &mut self,
        compared: &Compared,
        scale: DepthScale,
        workers: &mut Workers,
    ) -> Result<()> {
        let Compared { processed, sightings, labels, pairs } = compared;
        let is_calipered = labels.iter().any(|label| label.caliper_mm().is_some());
        let Some(depth) = processed.frame.depth.as_ref().filter(|_| is_calipered) else {
            return Ok(());
        };
        let camera = &depth.intrinsics;
        let single = || labels.iter().enumerate().filter(|(_, label)| !label.crowd);
        let boxes: Vec<_> =
            single().map(|(_, it)| Detection { bounds: it.bounds, score: 1.0 }).collect();
        let crops = workers.eyes.segment(&processed.frame, &boxes)?;
        let mut sighted = Vec::new();
        for method in &self.methods.all {
            let mut sight =
                |crops| method.sight(&processed.frame, crops, scale, &mut *workers.solver);
            sighted.push((sight(&crops)?, sight(&processed.crops)?));
        }
        let tight = Pairs::new(sightings, labels, TIGHT_IOU);

        for (place, (index, label)) in single().enumerate() {
            let Some(caliper_mm) = label.caliper_mm() else { continue };
            let outcomes = sighted.iter().map(|(annotated, detected)| {
                [Some(&annotated[place]), tight.sighting[index].map(|found| &detected[found])]
                    .map(|sighting| outcome(sighting, caliper_mm))
            });
            let (next, crop) = (self.trials.len(), &crops[place]);
            let name = label.fruit.clone();
            self.trials.push(Trial {
                frame: processed.frame.name.clone(),
                label: label.clone(),
                number: name.map_or(next, |name| *self.numbers.entry(name).or_insert(next)),
                caliper_mm,
                visibility: label.visibility.unwrap_or_else(|| crop.visible_share().into()),
                distance_m: distance_m(crop, camera),
                off_axis_deg: camera
                    .ray(label.bounds.centre())
                    .z
                    .min(1.0)
                    .acos()
                    .to_degrees()
                    .into(),
                reported: pairs.sighting[index].map(|found| processed.fruits[found].clone()),
                outcomes: outcomes.collect(),
            });
        }
        Ok(())
    }

    /// `None` if no apple has both depth and a caliper reading.
    pub fn tables(&self) -> Option<Tables> {
        let Methods { ref all, chosen } = self.methods;
        self.trials.first()?;
        let methods = BOXES.into_iter().enumerate().flat_map(|(kind, boxes)| {
            all.iter().enumerate().map(move |(index, method)| Method {
                boxes,
                sizer: method.sizer,
                retain: method.retain,
                errors: Errors::of(
                    self.trials.iter().map(|it| (it.number, it.outcomes[index][kind])),
                ),
            })
        });
        Some(Tables {
            sizer: all[chosen].sizer,
            retain: all[chosen].retain,
            fruit: BTreeSet::from_iter(self.trials.iter().map(|trial| trial.number)).len(),
            visibility_estimated: self
                .trials
                .iter()
                .filter(|it| it.label.visibility.is_none())
                .count(),
            iou50: self.breakdown(&Trial::outcome),
            iou70: self.breakdown(&|trial| trial.outcomes[chosen][1]),
            annotated: self.breakdown(&|trial| self.annotated(trial)),
            methods: methods.collect(),
        })
    }

    /// By the chosen method.
    pub fn annotated(&self, trial: &Trial) -> Outcome {
        trial.outcomes[self.methods.chosen][0]
    }

    fn breakdown(&self, outcome: &dyn Fn(&Trial) -> Outcome) -> Breakdown {
        let among = |wanted: &dyn Fn(&Trial) -> bool| {
            Errors::of(
                self.trials.iter().filter(|it| wanted(it)).map(|it| (it.number, outcome(it))),
            )
        };
        let bands = |width: f64, top: f64, value: fn(&Trial) -> Option<f64>| {
            let band = |trial: &Trial| value(trial).map(|value| (value / width).floor() as u32);
            let used = BTreeSet::from_iter(self.trials.iter().filter_map(band));
            let bands = used.into_iter().map(|index| Band {
                from: f64::from(index) * width,
                to: top.min(f64::from(index + 1) * width),
                errors: among(&|trial| band(trial) == Some(index)),
            });
            bands.collect()
        };
        Breakdown {
            all: among(&|_| true),
            visible_30_to_60: among(&|trial| (0.3..0.6).contains(&trial.visibility)),
            visible_over_60: among(&|trial| trial.visibility >= 0.6),
            by_visibility_percent: bands(15.0, 100.0, |trial| Some(100.0 * trial.visibility)),
            by_distance_m: bands(0.25, f64::MAX, |trial| trial.distance_m),
            by_off_axis_deg: bands(10.0, 90.0, |trial| Some(trial.off_axis_deg)),
        }
    }
}

impl Trial {
    /// In the pipeline itself.
    pub fn outcome(&self) -> Outcome {
        outcome(self.reported.as_ref().map(|fruit| &fruit.sighting), self.caliper_mm)
    }
}

pub fn outcome(sighting: Option<&Sighting>, caliper_mm: f64) -> Outcome {
    match sighting.map(|sighting| sighting.size) {
        None => Outcome::Missed,
        Some(Err(_)) => Outcome::Unsized,
        Some(Ok(size)) => Outcome::Sized {
            error_mm: size.diameter_mm - caliper_mm as f32,
            sd_mm: size.diameter_sd_mm,
        },
    }
}

/// From the skin's median depth and not from a fit, so that fruit with no size has a distance too.
fn distance_m(crop: &Crop, camera: &Intrinsics) -> Option<f64> {
    Some(camera.point(crop.detection.bounds.centre(), crop.skin_depth_m()?).norm().into())
}

/// As `--sizer` takes it.
pub fn name(sizer: Sizer) -> String {
    sizer.to_possible_value().expect("no sizer is hidden").get_name().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seven_sizers_meet_five_retentions_and_the_configured_one() {
        let mut chosen = Sizing::default();
        assert_eq!(Methods::around(chosen, false, false).all.len(), 7 * 5);
        chosen.retain = "5-50".parse().unwrap();
        let methods = Methods::around(chosen, true, false);
        assert_eq!((methods.all.len(), methods.all[methods.chosen]), (6, chosen));
    }
}
