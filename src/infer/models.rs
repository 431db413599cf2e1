//! The networks to run and the manifest that describes them: the shipped pair, or a user's.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::error::{BadInput, Blame};
use crate::files;

const MANIFEST: &str = "manifest.json";
const FORMAT_VERSION: u32 = 1;

pub struct Models {
    pub detector: Model<DetectorSpec>,
    pub segmenter: Model<SegmenterSpec>,
    /// The files that they came from; none for the shipped pair.
    pub files: Vec<PathBuf>,
}

pub struct Model<Spec> {
    pub path: PathBuf,
    pub onnx: Vec<u8>,
    pub normalisation: Normalisation,
    pub spec: Spec,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DetectorSpec {
    /// For each cell of `stride` pixels: a logit, the centre's offset and the log of the size.
    /// `size` is the longer and the shorter side of a typical input.
    CentreHeatMap { size: [u32; 2], stride: u32 },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SegmenterSpec {
    /// Takes crops of `size` cells a side that span `context` times their box.
    BoxPromptedCrop { size: usize, context: f32 },
}

/// Of red, green and blue from 0 to 1.
#[derive(Clone, Copy, Deserialize)]
pub struct Normalisation {
    mean: [f32; 3],
    deviation: [f32; 3],
}

impl Normalisation {
    /// Writes `pixels` as three planes at the start of `planes`.
    pub fn apply(&self, pixels: &[[u8; 3]], planes: &mut [f32]) {
        for (channel, plane) in planes.chunks_exact_mut(pixels.len()).take(3).enumerate() {
            let gain = 1.0 / (255.0 * self.deviation[channel]);
            let offset = self.mean[channel] / self.deviation[channel];
            for (value, pixel) in plane.iter_mut().zip(pixels) {
                *value = f32::from(pixel[channel]) * gain - offset;
            }
        }
    }
}

#[derive(Deserialize)]
struct Manifest {
    version: u32,
    detector: Entry<DetectorSpec>,
    segmenter: Entry<SegmenterSpec>,
}

#[derive(Deserialize)]
struct Entry<Spec> {
    file: PathBuf,
    sha256: String,
    normalisation: Normalisation,
    #[serde(flatten)]
    spec: Spec,
}

impl Models {
    /// The pair that is embedded in the program.
    pub fn shipped() -> Result<Self, BadInput> {
        let manifest = serde_json::from_str(include_str!("../../engines/manifest.json"));
        let Manifest { detector, segmenter, .. } = manifest.blame(Path::new(MANIFEST))?;
        Ok(Self {
            detector: detector.with(include_bytes!("../../engines/detector.onnx").into())?,
            segmenter: segmenter.with(include_bytes!("../../engines/segmenter.onnx").into())?,
            files: Vec::new(),
        })
    }

    pub fn from_folder(folder: &Path) -> Result<Self, BadInput> {
        let path = folder.join(MANIFEST);
        let manifest: Manifest = files::read_json(&path)?;
        manifest.check().blame(&path)?;
        let (detector, segmenter) =
            (manifest.detector.read(folder)?, manifest.segmenter.read(folder)?);
        Ok(Self {
            files: vec![path, detector.path.clone(), segmenter.path.clone()],
            detector,
            segmenter,
        })
    }
}

impl Manifest {
    fn check(&self) -> Result<(), String> {
        if self.version != FORMAT_VERSION {
            return Err(format!(
                "version is {}, and this release reads {FORMAT_VERSION}",
                self.version
            ));
        }
        let DetectorSpec::CentreHeatMap { size: sides, stride } = self.detector.spec;
        let SegmenterSpec::BoxPromptedCrop { size, context } = self.segmenter.spec;
        let mut deviations = [self.detector.normalisation, self.segmenter.normalisation]
            .into_iter()
            .flat_map(|n| n.deviation);
        let rules = [
            (
                sides.iter().all(|side| (64..=4096).contains(side)),
                "detector.size must be 64 to 4096",
            ),
            ((1..=32).contains(&stride), "detector.stride must be 1 to 32"),
            ((16..=512).contains(&size), "segmenter.size must be 16 to 512"),
            ((1.0..=4.0).contains(&context), "segmenter.context must be 1 to 4"),
            (
                deviations.all(|deviation| deviation > 0.0),
                "normalisation.deviation must be above 0",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |&(_, rule)| Err(rule.into()))
    }
}

impl<Spec> Entry<Spec> {
    fn read(self, folder: &Path) -> Result<Model<Spec>, BadInput> {
        let file = folder.join(&self.file);
        let onnx = files::read(&file)?;
        Self { file, ..self }.with(onnx)
    }

    fn with(self, onnx: Vec<u8>) -> Result<Model<Spec>, BadInput> {
        if !hex::encode(Sha256::digest(&onnx)).eq_ignore_ascii_case(&self.sha256) {
            let cause =
                format!("its SHA-256 is not the one in {MANIFEST}: it is damaged or was replaced");
            return Err(BadInput::file(&self.file, cause));
        }
        Ok(Model { path: self.file, onnx, normalisation: self.normalisation, spec: self.spec })
    }
}
