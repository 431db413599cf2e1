//! A frame folder's intrinsics, as Open3D, the RealSense SDK, ROS or OpenCV write them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};

use crate::camera::{Distortion, Intrinsics};
use crate::error::BadInput;
use crate::source::intrinsic::{DEPTH_SCALES, check_camera, check_centred};
use crate::{files, ros};

const MATRIX: &[&str] = &["intrinsic_matrix", "camera_matrix", "k", "cam_k"];
const COEFFICIENTS: &[&str] =
    &["distortion_coefficients", "d", "coeffs", "dist_coeffs", "distortion_coeffs"];
/// Where a file that describes several streams has the colour camera's keys.
const SECTIONS: &[&str] = &["color", "colour", "rgb", "color_intrinsics", "intrinsics"];
/// The SDK's `rs2_distortion`, by number.
const SDK_MODELS: [&str; 5] =
    ["none", "modified_brown_conrady", "inverse_brown_conrady", "ftheta", "brown_conrady"];
/// With no size stated, only the principal point tells that it is the pictures'.
const OFF_CENTRE_UNSTATED: f32 = 0.08;

pub struct IntrinsicFile {
    path: PathBuf,
    /// Its size is 0 by 0 if the file states none.
    camera: Intrinsics,
    /// Depth units in a metre.
    pub depth_scale: Option<f32>,
    pub fps: Option<f64>,
}

impl IntrinsicFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let text = files::read_settings(path)?;
        let read = Keys::parse(path, &text).and_then(|keys| Self::from_keys(path, &keys));
        read.map_err(|cause| BadInput::file(path, format!("{cause:#}")))
    }

    fn from_keys(path: &Path, keys: &Keys) -> Result<Self> {
        keys.check_spelling()?;
        let [fx, fy, cx, cy] = keys.pinhole()?.map(|value| value as f32);
        let (width, height) = keys.size()?.unwrap_or_default();
        let camera = Intrinsics { width, height, fx, fy, cx, cy, distortion: keys.lens()? };
        if width > 0 {
            check_camera(&camera).map_err(|cause| anyhow!(cause))?;
        }
        let fps = keys.number(&["fps"])?;
        if let Some(fps) = fps.filter(|fps| !(0.01..=1000.0).contains(fps)) {
            bail!("fps is {fps}, and must be 0.01 to 1000; leave it out for stills");
        }
        Ok(Self { path: path.into(), camera, depth_scale: keys.depth_scale()?, fps })
    }

    /// For a colour picture of this size.
    pub fn camera(&self, size @ (width, height): (u32, u32)) -> Result<Intrinsics> {
        let (camera, name) = (Intrinsics { width, height, ..self.camera }, self.path.display());
        match (self.camera.width, self.camera.height) {
            (0, 0) => check_camera(&camera)
                .and_then(|()| check_centred(&camera, OFF_CENTRE_UNSTATED))
                .map_err(|cause| anyhow!("{name} states no width and height, and {cause}"))?,
            stated => ensure!(
                stated == size,
                "its size is {width}×{height}, but {name} is for {}×{}: use the intrinsics of \
                 this resolution",
                stated.0,
                stated.1
            ),
        }
        Ok(camera)
    }
}

/// In lower case. Each thing has several names, of which the first that is there counts.
struct Keys(Map<String, Value>);

impl Keys {
    fn parse(path: &Path, text: &str) -> Result<Self> {
        let stored = if files::ends_in(path, "json") {
            serde_json::from_str(text)?
        } else if files::ends_in(path, "txt") {
            let numbers = text.split([',', ' ', '\t', '\r', '\n']).filter(|part| !part.is_empty());
            let numbers: Result<Vec<f64>, _> = numbers.map(str::parse).collect();
            json!({ "k": numbers.ok().context("it must be the camera matrix's nine numbers")? })
        } else {
            // OpenCV's first line is not YAML, and `ros2 topic echo` writes one document a message.
            let text = text.trim_prefix("%YAML:1.0");
            serde_saphyr::iter_from_str(text).next().context("it is empty")??
        };
        let Value::Object(stored) = stored else { bail!("it has no keys, such as width and fx") };
        let mut keys = Self(Map::new());
        keys.add(stored);
        if keys.get(MATRIX).is_none()
            && let Some((_, Value::Object(section))) = keys.get(SECTIONS)
        {
            keys.add(section.clone());
        }
        Ok(keys)
    }

    fn add(&mut self, keys: Map<String, Value>) {
        let given = keys.into_iter().filter(|(_, value)| !value.is_null());
        self.0.extend(given.map(|(key, value)| (key.to_lowercase(), value)));
    }

    fn get<'a>(&self, names: &[&'a str]) -> Option<(&'a str, &Value)> {
        names.iter().find_map(|&name| Some((name, self.0.get(name)?)))
    }

    /// These keys may be left out, so one that was misspelt would change every size in silence.
    fn check_spelling(&self) -> Result<()> {
        let optional =
            [vec!["depth_scale", "depth_units"], [&["distortion"], COEFFICIENTS].concat()];
        let absent = optional.iter().filter(|names| self.get(names).is_none()).flatten();
        let letters = |key: &str| key.replace(['_', '-', ' '], "");
        let given = self.0.iter().filter(|(_, value)| !value.is_string() && !value.is_boolean());
        // One slip makes anything of a name as short as `d`.
        for name in absent.filter(|name| name.len() > 1) {
            let is_near = |key: &&String| strsim::osa_distance(&letters(key), &letters(name)) <= 1;
            if let Some(key) = given.clone().map(|(key, _)| key).find(is_near) {
                bail!("{key:?} is not a key that is read: spell it {name}, or remove it");
            }
        }
        Ok(())
    }

    fn number(&self, names: &[&str]) -> Result<Option<f64>> {
        let found = self.get(names);
        let number = |(name, value): (_, &Value)| {
            value.as_f64().with_context(|| format!("{name} must be a number"))
        };
        found.map(number).transpose()
    }

    fn size(&self) -> Result<Option<(u32, u32)>> {
        let is_side = |side: f64| (1.0..1e6).contains(&side) && side.fract() == 0.0;
        match (self.number(&["width", "image_width"])?, self.number(&["height", "image_height"])?) {
            (None, None) => Ok(None),
            (Some(width), Some(height)) if is_side(width) && is_side(height) => {
                Ok(Some((width as u32, height as u32)))
            }
            _ => bail!("width and height must both be whole numbers of pixels"),
        }
    }

    /// fx, fy, cx and cy.
    fn pinhole(&self) -> Result<[f64; 4]> {
        let Some((name, matrix)) = self.get(MATRIX) else {
            let get = |names: &[&str]| {
                self.number(names)?.context(
                    "it needs an intrinsic_matrix, a camera_matrix, or fx, fy, ppx and ppy",
                )
            };
            return Ok([get(&["fx"])?, get(&["fy"])?, get(&["ppx", "cx"])?, get(&["ppy", "cy"])?]);
        };
        // The zeros tell column-major, which is Open3D's order, from row-major.
        let Some(
            &[fx, 0.0, 0.0, 0.0, fy, 0.0, cx, cy, 1.0] | &[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        ) = numbers(matrix).as_deref()
        else {
            bail!("{name} must be [fx, 0, 0, 0, fy, 0, cx, cy, 1], or that by rows");
        };
        if let Ok(Some(other)) = self.number(&["fx"]) {
            ensure!((other - fx).abs() < 1.0, "fx is {other}, but {fx} in {name}: keep one");
        }
        Ok([fx, fy, cx, cy])
    }

    fn lens(&self) -> Result<Distortion> {
        let own = self.0.get("distortion");
        let (model, coefficients) = match (own, self.get(COEFFICIENTS)) {
            (Some(own), _) if own.get("model").is_some() => {
                (own.get("model"), own.get("coefficients"))
            }
            (_, Some((_, coefficients))) => {
                let model = self.get(&["distortion_model", "model"]);
                (model.map(|(_, model)| model), Some(coefficients))
            }
            (Some(own @ (Value::Array(_) | Value::Object(_))), None) => {
                (self.get(&["distortion_model", "model"]).map(|(_, model)| model), Some(own))
            }
            _ => return Ok(Distortion::None),
        };
        let model = match model {
            None => Some("plumb_bob"),
            // Python prints the SDK's as `distortion.brown_conrady`.
            Some(Value::String(name)) => name.rsplit('.').next(),
            Some(number) => number.as_u64().and_then(|at| SDK_MODELS.get(at as usize).copied()),
        };
        let model = model.context("the distortion's model is not one that is read")?;
        let coefficients = coefficients.map_or(Some(Vec::new()), numbers);
        ros::distortion(model, &coefficients.context("the distortion must be numbers")?)
    }

    fn depth_scale(&self) -> Result<Option<f32>> {
        if let Some(scale) = self.number(&["depth_scale"])? {
            ensure!(
                DEPTH_SCALES.contains(&(scale as f32)),
                "depth_scale is {scale}, but it counts units in a metre: 1000 for millimetres"
            );
            return Ok(Some(scale as f32));
        }
        let Some(metres) = self.number(&["depth_units"])? else { return Ok(None) };
        let scale = metres.recip() as f32;
        ensure!(
            DEPTH_SCALES.contains(&scale),
            "depth_units is {metres}, but it is a unit's length in metres: 0.001 for millimetres"
        );
        Ok(Some(scale))
    }
}

/// From a list, a list of rows, or the `data` of ROS's and OpenCV's matrices.
fn numbers(value: &Value) -> Option<Vec<f64>> {
    match value {
        Value::Array(parts) => {
            Some(parts.iter().map(numbers).collect::<Option<Vec<_>>>()?.concat())
        }
        Value::Object(matrix) => numbers(matrix.get("data")?),
        number => Some(vec![number.as_f64()?]),
    }
}
