//! `pippin rig-check`, on a ball that is drawn from exact geometry.

use image::{Luma, Rgb, RgbImage};
use pippin::calibrate::Calibration;
use pippin::camera::{DepthImage, Intrinsics, Origin, Pixel, Vec3};
use serde_json::json;

use crate::bench::*;

const BALL_MM: f32 = 70.0;

/// Five frames of a red ball before a dark wall, whose depth reads 4% long.
fn bench_with_ball() -> Bench {
    let (bench, camera) = (Bench::empty(), Intrinsics::centred(640, 360, 915.0));
    let matrix = [camera.fx, 0.0, 0.0, 0.0, camera.fy, 0.0, camera.cx, camera.cy, 1.0];
    bench.set_intrinsic(json!({"width": 640, "height": 360, "intrinsic_matrix": matrix}));
    for step in 0..5 {
        let centre = Vec3::new(-0.1, 0.02, 0.7) + Vec3::new(0.05, -0.01, 0.06) * step as f32;
        let hit = |x: u32, y: u32| {
            let ray = camera.ray(Pixel::new(x as f32, y as f32).add_scalar(0.5));
            let room = (BALL_MM / 2000.0).powi(2) - ray.cross(&centre).norm_squared();
            (room > 0.0).then(|| ray * (ray.dot(&centre) - room.sqrt()))
        };
        let colour = RgbImage::from_fn(640, 360, |x, y| {
            let lit = |at: Vec3| 0.8 + 0.2 * (centre - at).normalize().z;
            Rgb(hit(x, y)
                .map_or([40, 70, 35], |at| [215.0, 45.0, 50.0].map(|it| (it * lit(at)) as u8)))
        });
        let reading = |x, y| Luma([(1040.0 * hit(x, y).map_or(1.5, |at| at.z)).round() as u16]);
        colour.save(bench.path(&format!("frames/color/{step}.png"))).unwrap();
        let depth = DepthImage::from_fn(640, 360, reading);
        depth.save(bench.path(&format!("frames/depth/{step}.png"))).unwrap();
    }
    bench
}

#[test]
fn a_ball_shows_the_depths_error_and_the_stored_correction_mends_sizes_once() {
    let bench = bench_with_ball();
    bench.write("pippin.toml", "[arm]\ncalibration = 'calibration.json'\n");
    let stored = || Calibration::read(&bench.path("calibration.json")).unwrap();
    // The second check is of the camera as it is, and not as the first one corrected it.
    for _ in 0..2 {
        let check = "rig-check frames --ball 70 --config pippin.toml --store --camera 123";
        let report = bench.run(check).succeeded().stdout;
        let error = 1.0 / stored().depth_correction.unwrap().correction - 1.0;
        assert!((error - 0.04).abs() < 0.004, "{report}");
        assert!(report.contains(&format!("error: {:+.1}%", 100.0 * error)), "{report}");
    }
    let camera = |serial: &str| stored().depth_scale_for(&Origin::Camera { serial: serial.into() });
    assert!(camera("123").is_some() && camera("124").is_none());

    let [plain, mended] = ["", "--config pippin.toml"]
        .map(|options| fruits(&bench.frames(&format!("frames {options}"))[0])[0].clone());
    for (fruit, expected_mm) in [(&plain, 72.8), (&mended, 70.0)] {
        assert!((fruit["diameter_mm"].as_f64().unwrap() - expected_mm).abs() < 0.5, "{fruit}");
    }
    assert_eq!(
        [&plain["position_m"], &plain["reason"]],
        [&mended["position_m"], &mended["reason"]]
    );
}

#[test]
fn the_configured_sizers_bias_is_not_taken_for_the_cameras() {
    let bench = bench_with_ball();
    bench.write("pippin.toml", "[size]\nsizer = 'bbox'\nretain = '0-10'\n");
    let [plain, configured] = ["", "--config pippin.toml"].map(|options| {
        bench.run(&format!("rig-check frames --ball 70 {options}")).succeeded().stdout
    });
    assert_eq!(plain, configured);
}

#[test]
fn the_library_applies_the_stored_correction() {
    let bench = bench_with_ball();
    let scale = json!({"correction": 1.0 / 1.04, "sd": 0.005});
    let calibration =
        json!({"version": 1, "camera_serial": "1", "arms": [], "depth_correction": scale});
    bench.write("calibration.json", calibration.to_string());
    let mut config = pippin::Config::default();
    config.arm.calibration = Some(bench.path("calibration.json"));
    let frame = pippin::frames(bench.path("frames")).unwrap().next().unwrap().unwrap();
    let seen = pippin::Observer::new(&config).unwrap().see(frame).unwrap();
    let diameter_mm = seen[0].sighting.size.unwrap().diameter_mm;
    assert!((diameter_mm - BALL_MM).abs() < 0.5, "{diameter_mm}");
}

#[test]
fn the_correction_joins_an_old_calibration_and_nothing_is_stored_unasked_or_in_doubt() {
    let (bench, old) = (bench_with_ball(), include_str!("../fixtures/calibration-1.json"));
    bench.write("calibration.json", old);
    bench.run("rig-check frames --ball 70").succeeded();
    for (options, words) in [
        ("--ball 7", &["--ball"][..]),
        ("--ball 70 --out other.json", &["--store"]),
        ("--ball 70 --store", &["--camera"]),
        ("--ball 70 --store --camera 9", &["--new-camera"]),
        ("--ball 70 --store --camera 9 --out frames/intrinsic.json", &["input"]),
        ("--ball 50 --store --camera 012345678901", &["frames", "--ball"]),
    ] {
        bench.refuses(&format!("rig-check frames {options}"), words);
    }
    assert_eq!(bench.read("calibration.json"), old.as_bytes());

    bench.run("rig-check frames --ball 70 --store --camera 012345678901").succeeded();
    let stored = Calibration::read(&bench.path("calibration.json")).unwrap();
    assert!(stored.transform(1).is_some() && stored.depth_correction.is_some());
}
