//! The file to which `calibrate` and `rig-check` add their results. Whatever would keep a result out
//! of it is found before the work, and not after.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::options::ModelOptions;
use crate::calibrate::Calibration;
use crate::inputs::Inputs;

#[derive(clap::Args)]
pub struct Store {
    /// The calibration file to add the result to; what it held before is kept beside it
    /// [default: the configuration's arm.calibration, or calibration.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace a calibration that is of another camera
    #[arg(long)]
    new_camera: bool,
}

impl Store {
    pub fn is_given(&self) -> bool {
        self.out.is_some() || self.new_camera
    }

    pub fn open<'a>(
        &self,
        files: &'a ModelOptions,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<CalibrationFile> {
        let path = self.out.clone().or(files.settings()?.arm.calibration);
        let path = path.unwrap_or("calibration.json".into());
        Inputs::new(inputs.into_iter().chain(&files.config)).make_way(&path)?;
        if path.exists() {
            Calibration::read(&path)?;
        }
        Ok(CalibrationFile { path, new_camera: self.new_camera, serial: String::new() })
    }
}

pub struct CalibrationFile {
    path: PathBuf,
    new_camera: bool,
    serial: String,
}

impl CalibrationFile {
    /// Names the camera, as soon as that is known.
    pub fn is_for(&mut self, serial: &str) -> Result<()> {
        if self.serial != serial {
            Calibration::to_amend(&self.path, serial, self.new_camera)?;
            self.serial = serial.into();
        }
        Ok(())
    }

    /// `what` names the change.
    pub fn amend(self, what: &str, change: impl FnOnce(&mut Calibration)) -> Result<()> {
        let Self { path, new_camera, serial } = self;
        let mut calibration = Calibration::to_amend(&path, &serial, new_camera)?;
        change(&mut calibration);
        let kept = calibration.store(&path)?;
        writeln!(io::stdout(), "{what}, camera {serial}: stored in {}", path.display())?;
        if let Some(kept) = kept {
            writeln!(io::stdout(), "the previous calibration is now {}", kept.display())?;
        }
        Ok(())
    }
}
