//! Bad input ends with status 2 and an error that names the file and the cause. Nothing is lost.

use std::fs;

use image::{GrayImage, RgbImage};
use pippin::camera::DepthImage;
use serde_json::json;

use crate::bench::*;

#[test]
fn a_source_that_is_missing_empty_or_of_another_kind_is_named() {
    let bench = Bench::empty();
    bench.refuses("run nowhere", &["nowhere", "No such file"]);
    bench.write("loose/a.png", "");
    bench.refuses("run loose", &["loose", "no color/"]);
    bench.refuses("run loose/a.png", &["a.png", "not a folder"]);
    bench.write("bare/color/.keep", "");
    bench.refuses("run bare", &["bare/color", "no pictures"]);
    bench.refuses("run sim:x", &["sim:x", "seed"]);
}

#[test]
fn missing_depth_or_intrinsics_and_twin_names_are_found_before_any_frame_is_read() {
    let bench = Bench::with_frames(&["a", "b"]);
    fs::remove_file(bench.path("frames/intrinsic.json")).unwrap();
    bench.refuses("run frames", &["intrinsic.json", "missing"]);
    fs::remove_file(bench.path("frames/depth/b.png")).unwrap();
    bench.refuses("run frames", &["color/b.png", "no depth"]);
    bench.write("frames/color/a.jpg", "");
    bench.refuses("run frames", &["a.jpg", "a.png", "same name"]);
}

#[test]
fn pictures_that_disagree_with_the_intrinsics_or_the_limit_are_named() {
    let bench = Bench::with_frames(&["a"]);
    GrayImage::new(1280, 720).save(bench.path("frames/depth/a.png")).unwrap();
    bench.refuses("run frames", &["depth/a.png", "16-bit"]);
    DepthImage::new(640, 480).save(bench.path("frames/depth/a.png")).unwrap();
    bench.refuses("run frames", &["depth/a.png", "640×480", "1280×720"]);
    RgbImage::new(720, 1280).save(bench.path("frames/color/a.png")).unwrap();
    bench.refuses("run frames", &["color/a.png", "720×1280", "1280×720"]);
    RgbImage::new(9000, 2).save(bench.path("frames/color/a.png")).unwrap();
    bench.refuses("run frames", &["color/a.png", "limit is 8192"]);
}

#[test]
fn impossible_intrinsics_are_named() {
    let bench = Bench::with_frames(&["a"]);
    for (change, word) in [
        (json!({ "depth_scale": 0.001 }), "depth_scale"),
        (json!({ "depth_scale": "mm" }), "depth_scale"),
        (json!({ "fps": 0 }), "fps"),
        (json!({ "intrinsic_matrix": [915, 915, 639, 359] }), "intrinsic_matrix"),
        (json!({ "intrinsic_matrix": [0, 0, 0, 0, 0, 0, 639, 359, 1] }), "focal"),
        (json!({ "intrinsic_matrix": [610, 0, 0, 0, 610, 0, 424, 240, 1] }), "another resolution"),
    ] {
        bench.set_intrinsic(change);
        bench.refuses("run frames", &["intrinsic.json", word]);
    }
}

#[test]
fn a_picture_cut_anywhere_is_named_and_the_lines_before_it_stay() {
    let bench = Bench::with_frames(&["a", "b"]);
    let png = bench.path("frames/color/b.png");
    image::open(&png).unwrap().save(bench.path("frames/color/b.jpg")).unwrap();
    fs::remove_file(png).unwrap();
    for file in ["frames/color/b.jpg", "frames/depth/b.png"] {
        let whole = bench.read(file);
        for length in [0, 30, 700, whole.len() / 2, whole.len() - 40] {
            bench.write(file, &whole[..length]);
            bench.refuses("run frames --jsonl out.jsonl", &[file]);
            assert_eq!(json_lines(bench.read("out.jsonl")).len(), 1);
        }
        bench.write(file, whole);
    }
}

#[test]
fn a_broken_configuration_names_its_key() {
    let bench = Bench::empty();
    for (text, word) in [
        ("[pick]\nmin_diametre_mm = 60", "min_diametre_mm"),
        ("[picking]", "picking"),
        ("[pick]\nmin_diameter_mm = 'big'", "min_diameter_mm"),
        ("[pick]\nmin_diameter_mm = 130", "pick.min_diameter_mm"),
        ("[pick]\nmin_diameter_mm = 0.065", "metres"),
        ("[pick]\nmin_visible = nan", "pick.min_visible"),
        ("[pick]\nmin_ripeness = 70", "pick.min_ripeness"),
        ("[size]\nretain = '70-30'", "retain"),
        ("[size]\nsizer = 'calipers'", "sizer"),
        ("[arm]\nbaud = 0", "arm.baud"),
        ("[pick]\nconfirm_frames = 0", "pick.confirm_frames"),
        ("[[arm.workspace]]\nmin_mm = [0, 0, 0]\nmax_mm = [900, 900, 900]", "arm.calibration"),
        (
            "[arm]\ncalibration = 'c'\n[[arm.workspace]]\nmin_mm = [0, 0, 0]\nmax_mm = [1, 1, 1]",
            "millimetres",
        ),
        ("[pick", "line 1"),
    ] {
        bench.write("pippin.toml", text);
        bench.refuses("run sim --config pippin.toml", &["pippin.toml", word]);
    }
}

#[test]
fn an_impossible_option_is_named() {
    let bench = Bench::empty();
    for option in
        ["--min-score 2", "--min-diameter -5", "--retain 80-20", "--frames 0", "--sizer x"]
    {
        bench.refuses(&format!("run sim {option}"), &[option.split(' ').next().unwrap()]);
    }
    bench.write("plain", "");
    bench.refuses("run sim --arm plain", &["plain", "serial port"]);
    for gpu_work in ["run sim --backend tensorrt", "engines build", "engines verify"] {
        let Run { code, stderr, .. } =
            Run::of(bench.command(gpu_work).env("CUDA_VISIBLE_DEVICES", ""));
        assert!(code == Some(2) && stderr.contains("TensorRT cannot run here"), "{stderr}");
        assert_eq!(stderr.contains("NvInfer.h"), cfg!(not(tensorrt)), "{stderr}");
    }
    let absent =
        Run::of(bench.command("run sim --backend onnxruntime").env("ORT_DYLIB_PATH", "absent.so"));
    assert!(absent.code == Some(2) && absent.stderr.contains("absent.so"));
}

#[test]
fn a_damaged_model_or_a_newer_manifest_is_named() {
    let bench = Bench::empty();
    bench.copy_models();
    bench.write("models/segmenter.onnx", "cut short");
    bench.refuses("run sim --models models", &["segmenter.onnx", "SHA-256"]);
    let manifest = String::from_utf8(bench.read("models/manifest.json")).unwrap();
    bench.write("models/manifest.json", manifest.replace("\"version\": 1", "\"version\": 2"));
    bench.refuses("run sim --models models", &["manifest.json", "version is 2"]);
}

#[test]
fn boxes_that_cannot_belong_to_the_frames_are_refused() {
    let bench = Bench::with_frames(&["a"]);
    for (width, bbox, word) in [
        (1280, json!([5, 5, -3, 9]), "annotations[0]"),
        (1280, json!([0.1, 0.2, 0.05, 0.05]), "in pixels"),
        (1280, json!([5000, 5, 9, 9]), "outside"),
        (1280, json!([0, 0, 1e9, 1e9]), "far beyond"),
        (640, json!([5, 5, 9, 9]), "640×720"),
    ] {
        let images = json!([{ "id": 1, "file_name": "a.png", "width": width, "height": 720 }]);
        let coco = json!({ "images": images, "annotations": [{ "image_id": 1, "bbox": bbox }] });
        bench.write("boxes.json", coco.to_string());
        bench.refuses("run frames --detections boxes.json", &["boxes.json", word]);
    }
}

#[test]
fn a_frame_that_the_given_boxes_do_not_list_is_never_reported_as_bare() {
    let bench = Bench::with_frames(&["boxed", "empty", "unlisted"]);
    let results = json!([{ "image_id": 1, "category_id": 1, "bbox": [600, 300, 70, 70] }]);
    let listing = |names: &[&str]| {
        let images = names.iter().zip(1..).map(|(name, id)| json!({"id": id, "file_name": name}));
        json!({ "images": images.collect::<Vec<_>>(), "annotations": results }).to_string()
    };
    bench.write("some.json", listing(&["boxed.png", "empty.png"]));
    bench.write("others.json", listing(&["elsewhere.png"]));
    bench.write("results.json", results.to_string());
    bench.refuses("run frames --detections others.json", &["others.json", "no other frame"]);
    bench.refuses("run frames --detections results.json", &["frames/annotations.json"]);

    bench.write("frames/annotations.json", bench.read("some.json"));
    for file in ["some.json", "results.json"] {
        let run = bench.run(&format!("run frames --detections {file} --jsonl -")).succeeded();
        let lines = json_lines(run.stdout);
        let said = lines.iter().map(|line| (fruits(line).len(), line["unlisted"] == true));
        assert!(said.eq([(1, false), (0, false), (0, true)]), "{lines:?}");
        assert!(run.stderr.contains("1 of 3 frames"), "{}", run.stderr);
    }

    let then = bench.frames("frames --detections some.json --record a.mcap");
    assert_eq!(bench.frames("a.mcap"), then);
    bench.run("export frames out --detections some.json").succeeded();
    assert!(bench.path("out/color/empty.png").exists());
    assert!(!bench.path("out/color/unlisted.png").exists());

    bench.write("frames/annotations.json", listing(&["boxed.png", "unlisted.png"]));
    bench.refuses("eval frames --detections some.json", &["some.json", "\"unlisted\""]);
}

#[test]
fn no_output_overwrites_an_input_by_any_name() {
    let bench = Bench::with_frames(&["a"]);
    bench.write("pippin.toml", "[pick]");
    fs::hard_link(bench.path("frames/depth/a.png"), bench.path("linked/a.png")).unwrap();
    let inputs = || {
        ["pippin.toml", "frames/intrinsic.json", "frames/color/a.png", "frames/depth/a.png"]
            .map(|file| bench.read(file))
    };
    let before = inputs();
    for output in [
        "--jsonl pippin.toml",
        "--json frames/color/../intrinsic.json",
        "--overlay frames/color",
        "--overlay new/../frames/color",
        "--jsonl new2/../pippin.toml",
        "--overlay linked",
    ] {
        bench.refuses(&format!("profile frames --config pippin.toml {output}"), &["input"]);
    }
    bench.refuses("profile frames --json same --jsonl ./same", &["same", "its own place"]);
    bench.refuses("run frames --jsonl out/a.png --overlay out", &["a.png", "another output"]);
    assert!(inputs() == before);
}

#[test]
fn earlier_results_outlive_a_run_that_fails_before_its_first() {
    let bench = Bench::with_frames(&["a"]);
    bench.write("out.jsonl", "yesterday");
    bench.write("frames/color/a.png", "");
    bench.refuses("run frames --jsonl out.jsonl", &["a.png"]);
    assert_eq!(bench.read("out.jsonl"), b"yesterday");
}
