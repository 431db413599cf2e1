//! The simulated robot's geometry: two arms, below the camera and to each side of it.

use nalgebra::{Isometry3, Matrix3, Rotation3, UnitQuaternion};
use rand::RngExt;
use rand_pcg::Pcg32;

use crate::camera::Vec3;
use crate::reach::{Arm, Arms, Workspace};

pub const ARMS: usize = 2;

/// Each reaches across the middle, and neither to the far corners of a distant tree.
const WORKSPACE: Workspace =
    Workspace { min_mm: [250.0, -520.0, -300.0], max_mm: [1300.0, 520.0, 680.0] };
/// How long an arm holds each pose that it shows.
const POSE_MS: u64 = 2600;

/// Its base frame has x forward, y left and z up, and is a little askew, as any real mounting is.
pub fn arm(number: usize) -> Arm {
    let side = if number == 0 { -1.0 } else { 1.0 };
    let axes = Rotation3::from_matrix_unchecked(Matrix3::new(0., 0., 1., -1., 0., 0., 0., -1., 0.));
    let turn = UnitQuaternion::from(Rotation3::from_euler_angles(0.01, -0.02, 0.03 * side) * axes);
    let base_in_camera = Vec3::new(0.2 * side, 0.18, 0.15);
    let from_camera = Isometry3::from_parts((-(turn * base_in_camera)).into(), turn);
    Arm { from_camera, workspace: Some(WORKSPACE) }
}

/// The simulated arms in place of those of `configured`.
pub fn arms(configured: Arms) -> Arms {
    let each = std::array::from_fn(|number| (number < ARMS).then(|| arm(number)));
    Arms { each, camera_serial: None, ..configured }
}

/// In the arm's frame: one after another, places that the camera sees in front of the tree.
pub fn showing_pose(number: usize, now_ms: u64) -> Vec3 {
    let rng = &mut Pcg32::new(now_ms / POSE_MS, 0);
    let [x, y] = [0.55, 0.28].map(|reach| rng.random_range(-reach..reach));
    arm(number).to_base(Vec3::new(x, y, 1.0) * rng.random_range(0.5..0.75))
}
