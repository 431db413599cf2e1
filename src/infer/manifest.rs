//! The file that says which networks a folder holds, and what each takes and gives.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::models::{DetectorSpec, Model, Normalisation, QuerySpec, SamSpec, SegmenterSpec};
use crate::error::BadInput;
use crate::files;

pub const MANIFEST: &str = "manifest.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize)]
pub struct Manifest {
    version: u32,
    pub detector: Detector,
    pub segmenter: Segmenter,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", expecting = "an object with a `kind`")]
pub enum Detector {
    Shipped,
    CentreHeatMap(Entry<DetectorSpec>),
    SetPrediction(Entry<QuerySpec>),
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", expecting = "an object with a `kind`")]
pub enum Segmenter {
    Shipped,
    BoxPromptedCrop(Box<Entry<SegmenterSpec>>),
    Sam(Box<SamEntry>),
}

#[derive(Deserialize)]
pub struct SamEntry {
    #[serde(flatten)]
    pub encoder: Entry<SamSpec>,
    pub decoder: Onnx,
    pub student: Option<Entry<SegmenterSpec>>,
}

#[derive(Deserialize)]
pub struct Entry<Spec> {
    #[serde(flatten)]
    full: Onnx,
    half: Option<Twin>,
    int8: Option<Twin>,
    normalisation: Normalisation,
    #[serde(flatten)]
    spec: Spec,
}

#[derive(Deserialize)]
pub struct Onnx {
    file: PathBuf,
    sha256: String,
}

/// A file that runs in place of another, whose hash it is `of`.
#[derive(Deserialize)]
struct Twin {
    #[serde(flatten)]
    onnx: Onnx,
    /// A stored manifest may lack it for `half`, which the self-test holds to the FP32 file anyway.
    of: Option<String>,
}

/// Reads one of the files that a manifest names.
pub type Reader<'a> = &'a mut dyn FnMut(&Path) -> Result<Vec<u8>, BadInput>;

impl Manifest {
    pub fn check(&self) -> Result<(), String> {
        files::check_version(&self.version.into(), FORMAT_VERSION)?;
        match &self.detector {
            Detector::Shipped => {}
            Detector::CentreHeatMap(entry) => entry.check("detector", |spec| {
                [sides(&spec.size), ((1..=32).contains(&spec.stride), "stride must be 1 to 32")]
            })?,
            Detector::SetPrediction(entry) => entry.check("detector", |spec| {
                [sides(&spec.size), (!spec.classes.is_empty(), "classes must name at least one")]
            })?,
        }
        let crops = |spec: &SegmenterSpec| {
            [
                ((16..=512).contains(&spec.size), "size must be 16 to 512"),
                ((1.0..=4.0).contains(&spec.context), "context must be 1 to 4"),
            ]
        };
        match &self.segmenter {
            Segmenter::Shipped => Ok(()),
            Segmenter::BoxPromptedCrop(entry) => entry.check("segmenter", crops),
            Segmenter::Sam(sam) => {
                sam.encoder.check("segmenter", |spec| [sides(&[spec.size])])?;
                sam.student.iter().try_for_each(|entry| entry.check("segmenter.student", crops))
            }
        }
    }
}

/// Whether it holds, and what to say if not.
type Rule = (bool, &'static str);

fn sides(sides: &[u32]) -> Rule {
    (sides.iter().all(|side| (64..=4096).contains(side)), "size must be 64 to 4096")
}

impl<Spec> Entry<Spec> {
    fn check<const N: usize>(
        &self,
        key: &str,
        rules: impl Fn(&Spec) -> [Rule; N],
    ) -> Result<(), String> {
        let spread = self.normalisation.deviation.iter().all(|&deviation| deviation > 0.0);
        let spread = (spread, "normalisation.deviation must be above 0");
        let is_current = |twin: &Twin| {
            twin.of.as_ref().is_none_or(|of| of.eq_ignore_ascii_case(&self.full.sha256))
        };
        let twins = [
            (
                self.half.iter().all(is_current),
                "half was made from another network: export it again, or remove it",
            ),
            (
                self.int8.iter().all(is_current),
                "int8 was made from another network: export it again, or remove it",
            ),
            (
                self.int8.iter().all(|twin| twin.of.is_some()),
                "int8 needs `of`, the SHA-256 of the FP32 file that it was made from",
            ),
        ];
        let broken =
            rules(&self.spec).into_iter().chain([spread]).chain(twins).find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(format!("{key}.{rule}")))
    }

    pub fn read(self, folder: &Path, reader: Reader) -> Result<Model<Spec>, BadInput> {
        let full = self.full.model(self.normalisation, self.spec, folder, reader)?;
        let mut twin =
            |twin: Option<Twin>| twin.map(|twin| twin.onnx.read(folder, reader)).transpose();
        Ok(Model { half: twin(self.half)?, int8: twin(self.int8)?, ..full })
    }
}

impl Onnx {
    pub fn model<Spec>(
        &self,
        normalisation: Normalisation,
        spec: Spec,
        folder: &Path,
        reader: Reader,
    ) -> Result<Model<Spec>, BadInput> {
        let (path, onnx) = (folder.join(&self.file), self.read(folder, reader)?);
        Ok(Model { path, onnx, half: None, int8: None, normalisation, spec })
    }

    fn read(&self, folder: &Path, reader: Reader) -> Result<Vec<u8>, BadInput> {
        let path = folder.join(&self.file);
        let onnx = reader(&path)?;
        if !files::sha256(&onnx).eq_ignore_ascii_case(&self.sha256) {
            let cause =
                format!("its SHA-256 is not the one in {MANIFEST}: it is damaged or was replaced");
            return Err(BadInput::file(&path, cause));
        }
        Ok(onnx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the shipped manifest, if its detector's `twin` is `of` this.
    fn check(twin: &str, of: Option<String>) -> Result<(), String> {
        let mut json: serde_json::Value =
            serde_json::from_str(include_str!("../../engines/manifest.json")).unwrap();
        json["detector"][twin]["of"] = of.into();
        Manifest::deserialize(&json).unwrap().check()
    }

    #[test]
    fn a_replaced_detector_is_not_overruled_by_the_old_ones_twins() {
        for twin in ["half", "int8"] {
            let own = files::sha256(include_bytes!("../../engines/detector.onnx"));
            check(twin, Some(own.to_uppercase())).unwrap();
            let refusal = check(twin, Some(files::sha256(b"the old one"))).unwrap_err();
            assert!(refusal.starts_with(&format!("detector.{twin} was made from another")));
        }
    }

    #[test]
    fn only_a_half_need_not_say_what_it_is_of() {
        check("half", None).unwrap();
        assert!(check("int8", None).unwrap_err().starts_with("detector.int8 needs `of`"));
    }
}
