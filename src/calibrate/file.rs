//! The stored calibration: for one camera, each arm's transform and the scale of its depth.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nalgebra::{Isometry3, Matrix3, Rotation3};
use pippin_wire::MAX_ARMS;
use serde::{Deserialize, Serialize};

use super::Fit;
use crate::camera::{DepthScale, Origin, Vec3};
use crate::error::{BadInput, Blame};
use crate::files::{self, Outlast};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Calibration {
    version: u32,
    pub camera_serial: String,
    arms: Vec<Entry>,
    /// It was first stored as `depth_scale`.
    #[serde(default, alias = "depth_scale", skip_serializing_if = "Option::is_none")]
    pub depth_correction: Option<DepthScale>,
}

/// A point of the camera's frame is `rotation · point + translation_mm` in the arm's.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    arm: usize,
    /// By rows.
    rotation: [[f32; 3]; 3],
    translation_mm: [f32; 3],
    #[serde(default)]
    error_rms_mm: Option<f32>,
}

impl Entry {
    fn rotation(&self) -> Matrix3<f32> {
        Matrix3::from(self.rotation).transpose()
    }
}

impl Calibration {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let stored: serde_json::Value = files::read_json_settings(path)?;
        files::check_version(&stored["version"], FORMAT_VERSION).blame(path)?;
        let calibration: Self = serde_path_to_error::deserialize(stored).blame(path)?;
        calibration.check().blame(path)?;
        Ok(calibration)
    }

    pub fn check(&self) -> Result<(), String> {
        match self.depth_correction {
            Some(scale) => scale.check()?,
            None if !self.has_arms() => return Err("it lists no arms".into()),
            None => {}
        }
        for (index, entry @ Entry { arm, .. }) in self.arms.iter().enumerate() {
            if *arm >= MAX_ARMS || self.arms[..index].iter().any(|other| other.arm == *arm) {
                return Err(format!("arm {arm} is listed twice, or is not 0 to {}", MAX_ARMS - 1));
            }
            if !(entry.rotation().is_special_orthogonal(1e-3)
                && entry.translation_mm.iter().all(|mm| mm.abs() < 10_000.0))
            {
                return Err(format!(
                    "arm {arm}'s transform is not a rotation and a move of under 10 m"
                ));
            }
        }
        Ok(())
    }

    pub fn has_arms(&self) -> bool {
        !self.arms.is_empty()
    }

    /// A recording or a folder names no camera, and is taken to be of this one.
    pub fn depth_scale_for(&self, origin: &Origin) -> Option<DepthScale> {
        let is_other = matches!(origin, Origin::Camera { serial } if *serial != self.camera_serial);
        self.depth_correction.filter(|_| !is_other)
    }

    pub fn transform(&self, arm: usize) -> Option<Isometry3<f32>> {
        let entry = self.arms.iter().find(|entry| entry.arm == arm)?;
        let mut turn =
            nalgebra::UnitQuaternion::from(Rotation3::from_matrix_unchecked(entry.rotation()));
        turn.renormalize();
        Some(Isometry3::from_parts((Vec3::from(entry.translation_mm) / 1000.0).into(), turn))
    }

    pub fn set_arm(&mut self, arm: usize, fit: &Fit) {
        self.arms.retain(|entry| entry.arm != arm);
        self.arms.push(Entry {
            arm,
            rotation: fit.from_camera.rotation.to_rotation_matrix().matrix().transpose().into(),
            translation_mm: (1000.0 * fit.from_camera.translation.vector).into(),
            error_rms_mm: Some(fit.error_rms_mm),
        });
        self.arms.sort_by_key(|entry| entry.arm);
    }

    /// What the file at `path` holds of this camera, if anything. What it holds of another camera
    /// is dropped only if that is `meant`.
    pub fn to_amend(path: &Path, camera_serial: &str, meant: bool) -> Result<Self, BadInput> {
        match path.exists().then(|| Self::read(path)).transpose()? {
            Some(old) if old.camera_serial == camera_serial => Ok(old),
            Some(old) if !meant => {
                let why = format!(
                    "it is of camera {:?}, not {camera_serial:?}: choose another --out, or add --new-camera to replace it",
                    old.camera_serial
                );
                Err(BadInput::file(path, why))
            }
            _ => Ok(Self {
                version: FORMAT_VERSION,
                camera_serial: camera_serial.into(),
                arms: Vec::new(),
                depth_correction: None,
            }),
        }
    }

    /// Returns where the file's previous contents are kept.
    pub fn store(&self, path: &Path) -> Result<Option<PathBuf>> {
        self.check().map_err(BadInput)?;
        // A link to the file stays a link.
        self.replace(&fs::canonicalize(path).unwrap_or(path.into()))
    }

    /// At every moment `path` holds either the old calibration or the new one, whole.
    fn replace(&self, path: &Path) -> Result<Option<PathBuf>> {
        let mut names = (1..).map(|number| path.with_added_extension(number.to_string()));
        let kept = names.find(|name| name.symlink_metadata().is_err()).filter(|_| path.exists());
        if let Some(kept) = &kept {
            let old = files::read(path)?;
            files::write_whole(kept, Outlast::PowerCut, |file| Ok(file.write_all(&old)?))?;
        }
        files::write_whole(path, Outlast::PowerCut, |file| {
            Ok(writeln!(file, "{}", serde_json::to_string_pretty(self)?)?)
        })?;
        Ok(kept)
    }
}
