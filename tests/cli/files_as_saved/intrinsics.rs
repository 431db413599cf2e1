//! One camera, as each tool describes it.

use std::fs;

use pippin::camera::{Distortion, Intrinsics};

use super::*;

pub const OPEN3D: &str =
    r#"{"width": 64, "height": 48, "intrinsic_matrix": [61.5, 0, 0, 0, 60.25, 0, 32.5, 23, 1]}"#;
const CAMERA: Intrinsics = Intrinsics {
    width: 64,
    height: 48,
    fx: 61.5,
    fy: 60.25,
    cx: 32.5,
    cy: 23.0,
    distortion: Distortion::None,
};

fn with(name: &str, text: &str) -> Bench {
    let bench = small_frame();
    fs::remove_file(bench.path("frames/intrinsic.json")).unwrap();
    bench.write(&format!("frames/{name}"), text);
    bench
}

fn camera(name: &str, text: &str) -> Intrinsics {
    let depth = read(&with(name, text), "frames").unwrap().remove(0).depth.unwrap();
    assert_eq!(depth.metres_per_unit, 0.001);
    depth.intrinsics
}

#[test]
fn a_matrix_is_read_by_columns_or_by_rows() {
    let by_rows = OPEN3D.replace("0, 0, 0, 60.25, 0, 32.5, 23", "0, 32.5, 0, 60.25, 23, 0, 0");
    assert_eq!(camera("intrinsic.json", OPEN3D), CAMERA);
    assert_eq!(camera("intrinsic.json", &by_rows), CAMERA);
    assert_eq!(camera("cam_K.txt", "6.15e+01 0 32.5\r\n0 60.25 23\r\n0 0 1\r\n"), CAMERA);
}

#[test]
fn realsenses_ross_and_opencvs_files_give_the_same_camera_from_windows_too() {
    let distortion = Distortion::BrownConrady([-0.05, 0.06, 0.001, -0.002, 0.0, 0.0, 0.0, 0.0]);
    for file in fs::read_dir("tests/fixtures/intrinsics").unwrap() {
        let path = file.unwrap().path();
        let name = format!("camera_info.{}", path.extension().unwrap().display());
        let text = fs::read_to_string(&path).unwrap();
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            assert_eq!(camera(&name, &text), Intrinsics { distortion, ..CAMERA }, "{path:?}");
        }
    }
}

#[test]
fn a_lens_that_names_no_model_is_plumb_bob_if_it_is_a_list_and_is_never_ignored() {
    let lens = |text: &str| OPEN3D.replace('}', &format!(r#", "distortion": {text}}}"#));
    let distortion = Distortion::BrownConrady([-0.05, 0.06, 0.001, -0.002, 0.0, 0.0, 0.0, 0.0]);
    let listed = camera("intrinsic.json", &lens("[-0.05, 0.06, 0.001, -0.002, 0]"));
    assert_eq!(listed, Intrinsics { distortion, ..CAMERA });
    assert_refused(&with("intrinsic.json", &lens(r#"{"k1": -0.05}"#)), "frames", &["distortion"]);
}

#[test]
fn an_infrared_cameras_intrinsics_do_not_pass_for_the_colour_cameras() {
    for name in ["ir_intrinsics.json", "infra1_camera_info.json", "Intrinsics-Infrared.json"] {
        let bench = with(name, &OPEN3D.replace("61.5", "40"));
        assert_refused(&bench, "frames", &["needs the camera's intrinsics"]);
        bench.write("frames/first_intrinsics.json", OPEN3D);
        assert_eq!(read(&bench, "frames").unwrap().remove(0).depth.unwrap().intrinsics, CAMERA);
    }
}

#[test]
fn keys_of_other_meanings_do_not_pass_for_misspellings() {
    let others = r#"{"depth_bits": 16, "depth_shape": [48, 64], "depth_unit": "mm", "id": 3,"#;
    let bench = with("intrinsic.json", &OPEN3D.replacen('{', others, 1));
    assert_eq!(read(&bench, "frames").unwrap().remove(0).depth.unwrap().intrinsics, CAMERA);
}

#[test]
fn intrinsics_that_are_not_these_pictures_are_refused_with_the_cause() {
    for (text, word) in [
        (r#""width": 32, "height": 24, "fx": 30, "fy": 30, "ppx": 16, "ppy": 12"#, "for 32×24"),
        (r#""width": 64, "height": 48, "fx": 75, "fy": 75, "ppx": 40, "ppy": 30"#, "near 80×60"),
        (r#""fx": 61, "fy": 61, "ppx": 24, "ppy": 24"#, "another resolution"),
        (r#""fx": 1.93, "fy": 1.93, "ppx": 32, "ppy": 24"#, "in pixels"),
        (r#""width": 64, "fx": 61, "fy": 61, "ppx": 32, "ppy": 24"#, "both"),
        (r#""fx": 61, "ppx": 32, "ppy": 24"#, "fx, fy, ppx and ppy"),
        (r#""fx": 90, "k": [61, 0, 32, 0, 61, 24, 0, 0, 1]"#, "keep one"),
        (r#""k": [61, 0, 32, 0, 61, 24, 0, 0, 1], "depth_units": 1000"#, "depth_units"),
        (r#""k": [61, 0, 32, 0, 61, 24, 0, 0, 1], "depthScale": 4000"#, "spell it depth_scale"),
        (r#""k": [61, 0, 32, 0, 61, 24, 0, 0, 1], "depth_unit": 0.0001"#, "spell it depth_units"),
        (r#""k": [61, 0, 32, 0, 61, 24, 0, 0, 1], "distorsion": [0.1]"#, "spell it distortion"),
        (r#""k": [61, 0, 32, 0, 61, 24, 0, 0, 1], "d": [0], "model": "equidistant""#, "rectified"),
    ] {
        let bench = with("intrinsics.json", &format!("{{{text}}}"));
        assert_refused(&bench, "frames", &["intrinsics.json", word]);
    }
}
