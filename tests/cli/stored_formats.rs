//! A file of each stored format and version, which every later release must open. Add a fixture
//! with each new version, and never change an old one. The recording's is replayed in `replay.rs`.

use std::path::Path;

use pippin::calibrate::Calibration;
use pippin::config::Config;
use pippin::infer::Models;
use serde_json::Value;

fn fixture(name: &str) -> std::path::PathBuf {
    Path::new("tests/fixtures").join(name)
}

/// Whether `read` has every value that is `stored`. It may have more.
fn holds(read: &Value, stored: &Value) -> bool {
    match stored {
        Value::Object(keys) => keys.iter().all(|(key, value)| holds(&read[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| holds(&read[at], item)),
        Value::Number(number) => read.as_f64() == number.as_f64(),
        // Paths are made to count from the file's folder.
        _ => read == stored || read.as_str().map(Into::into) == stored.as_str().map(fixture),
    }
}

#[test]
fn a_configuration_of_the_first_release_sets_all_that_it_did() {
    let config = Config::default().amended_by(&fixture("config-1.toml")).unwrap();
    let stored: Value = toml::from_str(include_str!("../fixtures/config-1.toml")).unwrap();
    let read = serde_json::to_value(&config).unwrap();
    assert!(holds(&read, &stored), "{read:#}");
    assert!(!holds(&serde_json::to_value(Config::default()).unwrap(), &stored));
}

#[test]
fn a_calibration_of_format_1_places_its_arm() {
    let calibration = Calibration::read(&fixture("calibration-1.json")).unwrap();
    // The camera looks along the arm's x from 0.1 m above its base.
    let ahead = calibration.transform(1).unwrap() * nalgebra::Point3::new(0.2, 0.0, 1.0);
    assert!((ahead - nalgebra::Point3::new(1.0, -0.2, 0.1)).norm() < 1e-6, "{ahead}");
    assert!(calibration.camera_serial == "012345678901" && calibration.transform(0).is_none());
}

#[test]
fn a_depth_correction_under_its_first_name_still_applies() {
    let calibration = Calibration::read(&fixture("calibration-1-depth-scale.json")).unwrap();
    assert_eq!(calibration.depth_correction.unwrap().correction, 0.98);
}

#[test]
fn a_manifest_of_format_1_describes_each_kind_of_network() {
    let Models { detector, segmenter, .. } =
        Models::from_folder(&fixture("manifest-1/students")).unwrap();
    assert_eq!((detector.spec.size, detector.spec.stride), ([512, 320], 4));
    assert_eq!((segmenter.spec.size, segmenter.spec.context), (96, 1.25));
    assert!(detector.half.is_some() && detector.normalisation.levels().offset == [2.0; 3]);

    let Models { teachers, segmenter, .. } =
        Models::from_folder(&fixture("manifest-1/teachers")).unwrap();
    assert_eq!(teachers.detector.unwrap().spec.classes, ["ripe apple", "unripe apple"]);
    assert_eq!((teachers.sam.unwrap().encoder.spec.size, segmenter.spec.size), (1024, 96));
}
