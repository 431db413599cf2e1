//! `pippin calibrate`, and what a calibration and workspaces change.

use pippin::calibrate::Calibration;
use pippin::camera::{Origin, Vec3};
use pippin::config::Config;
use pippin::sim::robot;

use crate::bench::*;
use crate::link::Emulator;

/// The corners of a box, for an arm 100 mm below the camera with x forward, y left and z up.
fn write_pairs(bench: &Bench) {
    let rows = (0..8).map(|bits| {
        let [x, y, z] = [400 * (bits & 1) - 200, 150 * (bits & 2) - 150, 100 * (bits & 4) + 800];
        format!("{x},{y},{z},{z},{},{}\n", -x, 100 - y)
    });
    let header = "camera_x_mm,camera_y_mm,camera_z_mm,arm_x_mm,arm_y_mm,arm_z_mm\n";
    bench.write("pairs.csv", header.to_owned() + &rows.collect::<String>() + "0,0,900,500,0,100\n");
}

const CONFIG: &str = "[arm]\ncalibration = 'calibration.json'\n\
                      [[arm.workspace]]\nmin_mm = [0, 0, -2000]\nmax_mm = [3000, 2000, 2000]\n";

#[test]
fn a_calibrated_arm_gets_only_what_it_reaches_and_in_its_own_frame() {
    let bench = Bench::with_frames(&["a"]);
    write_pairs(&bench);
    let report = bench.run("calibrate --pairs pairs.csv --camera 123").succeeded().stdout;
    assert!(report.contains("point 9 is left out: it lies 400.0 mm"), "{report}");
    bench.write("pippin.toml", CONFIG);
    let emulator = Emulator::start(&bench, "--pick-ms 20");
    let frames = bench.frames(&format!("frames --config pippin.toml --arm {}", emulator.port));
    let (ready, picks) = (to_pick(&frames), json_lines(bench.read("picks.jsonl")));
    assert!(!ready.is_empty() && picks.len() == ready.len());
    assert!(fruits(&frames[0]).iter().any(|fruit| fruit["reason"] == "out_of_reach"));
    for pick in picks {
        let fruit = ready.iter().find(|fruit| fruit["track"] == pick["target"]).unwrap();
        let [x, y, z]: [f32; 3] = serde_json::from_value(fruit["position_m"].clone()).unwrap();
        let sent: [f32; 3] = serde_json::from_value(pick["centre_mm"].clone()).unwrap();
        assert!(x < 0.0 && pick["arm"] == 0);
        assert!((Vec3::from(sent) - 1000.0 * Vec3::new(z, -x, 0.1 - y)).amax() < 1.1);
    }
}

#[test]
fn only_the_calibrated_camera_may_move_an_arm_and_only_with_a_workspace() {
    let bench = Bench::empty();
    write_pairs(&bench);
    bench.run("calibrate --pairs pairs.csv --camera 123").succeeded();
    let may_follow = |config: &str, origin| {
        bench.write("pippin.toml", config);
        let arm = Config::default().amended_by(&bench.path("pippin.toml")).unwrap().arm;
        arm.arms(arm.read_calibration().unwrap().as_ref()).unwrap().may_follow(&origin).is_ok()
    };
    let camera = |serial: &str| Origin::Camera { serial: serial.into() };
    assert!(may_follow(CONFIG, camera("123")));
    for origin in [camera("124"), Origin::Recording, Origin::Simulation] {
        assert!(!may_follow(CONFIG, origin));
    }
    assert!(!may_follow("[arm]\ncalibration = 'calibration.json'", camera("123")));
    assert!(!may_follow("", camera("123")));
}

#[test]
fn each_calibration_keeps_the_one_before_and_the_same_cameras_other_arms() {
    let bench = Bench::empty();
    write_pairs(&bench);
    let mut versions = Vec::new();
    for (options, arms) in [
        ("1", [true, false]),
        ("1 --arm-number 1", [true, true]),
        ("2 --arm-number 1 --new-camera", [false, true]),
    ] {
        bench.run(&format!("calibrate --pairs pairs.csv --camera {options}")).succeeded();
        let stored = Calibration::read(&bench.path("calibration.json")).unwrap();
        assert_eq!([0, 1].map(|arm| stored.transform(arm).is_some()), arms);
        versions.push(bench.read("calibration.json"));
    }
    assert_eq!([bench.read("calibration.json.1"), bench.read("calibration.json.2")], versions[..2]);
    bench.refuses("calibrate --pairs pairs.csv --camera 02", &["calibration.json", "--new-camera"]);
    let live = bench.run("calibrate sim --arm sim").stderr;
    assert!(live.contains("--new-camera") && !live.contains("poses show the ball"), "{live}");
    bench.refuses("calibrate --pairs pairs.csv --camera 1 --out pairs.csv", &["input"]);
    bench.write("pippin.toml", CONFIG);
    bench.write("frames/color/a.png", "");
    bench
        .refuses("run frames --config pippin.toml", &["calibration.json", "arm 0 has a workspace"]);
}

#[test]
fn a_stored_calibration_of_version_1_opens_and_one_that_is_newer_or_not_rigid_is_refused() {
    let (bench, stored) = (Bench::empty(), include_str!("../fixtures/calibration-1.json"));
    let read = |text: &str| {
        bench.write("calibration.json", text);
        Calibration::read(&bench.path("calibration.json")).map_err(|why| why.to_string())
    };
    let point = read(stored).unwrap().transform(1).unwrap() * nalgebra::Point3::new(0.1, 0.2, 1.0);
    assert!((point.coords - Vec3::new(1.0, -0.1, -0.1)).norm() < 1e-5);
    assert!(
        read(&stored.replace("\"version\": 1", "\"version\": 2"))
            .err()
            .unwrap()
            .contains("version is 2")
    );
    assert!(
        read(&stored.replace("[-1, 0, 0]", "[1, 0, 0]")).err().unwrap().contains("not a rotation")
    );
}

#[test]
fn a_fruit_that_the_simulated_arm_shows_gives_that_arms_transform() {
    let bench = Bench::empty();
    print!("{}", bench.run("calibrate sim --arm sim --arm-number 1").succeeded().stdout);
    let found = Calibration::read(&bench.path("calibration.json")).unwrap().transform(1).unwrap();
    for at in [[0.0, 0.0, 0.6], [0.7, -0.4, 1.4], [-0.3, 0.4, 1.4]].map(nalgebra::Point3::from) {
        let error_mm = 1000.0 * (found * at - robot::arm(1).from_camera * at).norm();
        println!("calibration by a held fruit: {error_mm:.1} mm off");
        assert!(error_mm < 3.0, "a fifth of what a cup forgives");
    }
}
